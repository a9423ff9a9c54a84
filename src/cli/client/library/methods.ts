import type { InputOf, NameOfKind, OperationName, OutcomeOf } from "../../../domain/operations/index.ts"
import type { CallOptions, ProgressOptions, Receipt } from "./options.ts"

// The package's declarations have these spelled out instead, with each operation's description. See build-types.ts.

type MethodName<Name> = Name extends `${infer Head}-${infer Tail}` ? `${Head}${Capitalize<MethodName<Tail>>}` : Name

type Line<Name extends OperationName, Kind> = Extract<OutcomeOf<Name>, { readonly kind: Kind }>

type Method<Name extends OperationName, Result, Options = CallOptions> = (input: InputOf<Name> & Options) => Result

type StreamMethod<Name extends OperationName> = [Line<Name, "result">] extends [never]
  ? Method<
      Name,
      Name extends "host-stop" | "host-restart" ? Promise<OutcomeOf<Name>> : AsyncIterableIterator<OutcomeOf<Name>>
    >
  : Method<Name, Promise<Line<Name, "result">>, ProgressOptions<Line<Name, "progress">>>

/** A method for each operation. */
export type Operations = {
  readonly [Name in Exclude<OperationName, "watch"> as MethodName<Name>]: Name extends NameOfKind<"stream">
    ? StreamMethod<Name>
    : Method<Name, Promise<OutcomeOf<Name> & (Name extends NameOfKind<"command"> ? Receipt : unknown)>>
}
