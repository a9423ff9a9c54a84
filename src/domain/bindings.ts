import type { Binding } from "./values.ts"

export const variableOf = ({ name }: Binding): string => `DROVER_BIND_${name.toUpperCase().replace(/\W/g, "_")}`
