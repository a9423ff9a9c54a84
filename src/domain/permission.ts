import type { PermissionDetails } from "./values.ts"

// Apart from the schemas, so that the CLI does not load them.

/** No grant is made for such a command, since it would cover every folder. */
export const isFolderUnknown = ({ command, directory }: PermissionDetails): boolean =>
  command !== undefined && directory === undefined
