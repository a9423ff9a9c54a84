/** Puts each Worker under its parent, and gives the mark that goes before its title. Rows otherwise keep their order. */
export const asTree = <Row>(
  rows: ReadonlyArray<Row>,
  idOf: (row: Row) => string,
  parentOf: (row: Row) => string | undefined,
): ReadonlyArray<readonly [Row, string]> => {
  const byId = new Map<string | undefined, Row>(rows.map((row) => [idOf(row), row]))
  const children = new Map<Row | undefined, Set<Row>>()
  // A family goes where its first member would, so a Worker that needs input brings its parent to the top.
  const place = (row: Row): void => {
    const parent = byId.get(parentOf(row))
    children.set(parent, (children.get(parent) ?? new Set<Row>()).add(row))
    if (parent !== undefined) place(parent)
  }
  rows.forEach(place)
  const placed: Array<readonly [Row, string]> = []
  const list = (parent: Row | undefined, depth: number): void =>
    children.get(parent)?.forEach((row) => {
      placed.push([row, depth === 0 ? "" : `${"  ".repeat(depth - 1)}└ `])
      list(row, depth + 1)
    })
  list(undefined, 0)
  return placed
}
