import type * as Effect from "effect/Effect"

/** The return type of a generator in `Effect.fnUntraced`, where its effect's type has a name. */
export type Steps<Named> = Named extends Effect.Effect<infer A, infer E, infer R> ? Effect.fn.Return<A, E, R> : never
