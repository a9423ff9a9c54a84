// What `import … from "drover"` gives. Its declarations must not lead to Effect, which the build checks.

export * from "../../domain/view/index.ts"
export { connect } from "./library/connect.ts"
export type * from "./library/drover.ts"
export { DroverError } from "./library/error.ts"
export type * from "./library/methods.ts"
export type * from "./library/options.ts"
