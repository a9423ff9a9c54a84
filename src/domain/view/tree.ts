// A sorted map that is never changed in place. A new version shares all but one path with the old one, so a change
// costs the logarithm of the size. It is an AA tree, and plain data, so it survives JSON.

type Key = string | number

interface Branch<K extends Key, V> {
  readonly key: K
  readonly value: V
  readonly level: number
  readonly left?: Tree<K, V>
  readonly right?: Tree<K, V>
}

export type Tree<K extends Key, V> = Branch<K, V> | undefined

const skew = <K extends Key, V>(branch: Branch<K, V>): Branch<K, V> => {
  const { left } = branch
  return left?.level === branch.level ? { ...left, right: { ...branch, left: left.right } } : branch
}

const split = <K extends Key, V>(branch: Branch<K, V>): Branch<K, V> => {
  const { right } = branch
  if (right?.right?.level !== branch.level) return branch
  return { ...right, level: right.level + 1, left: { ...branch, right: right.left } }
}

export const put = <K extends Key, V>(tree: Tree<K, V>, key: K, value: V): Branch<K, V> => {
  if (tree === undefined) return { key, value, level: 1, left: undefined, right: undefined }
  if (key === tree.key) return { ...tree, value }
  const grown =
    key < tree.key ? { ...tree, left: put(tree.left, key, value) } : { ...tree, right: put(tree.right, key, value) }
  return split(skew(grown))
}

export const get = <K extends Key, V>(tree: Tree<K, V>, key: K): V | undefined => {
  if (tree === undefined || key === tree.key) return tree?.value
  return get(key < tree.key ? tree.left : tree.right, key)
}

/** In the order of their keys. Both bounds are included. */
export const valuesOf = <K extends Key, V>(tree: Tree<K, V>, from?: K, to?: K): Array<V> => {
  const values: Array<V> = []
  const visit = (branch: Tree<K, V>): void => {
    if (branch === undefined) return
    const isPastStart = from === undefined || branch.key >= from
    const isBeforeEnd = to === undefined || branch.key <= to
    if (isPastStart) visit(branch.left)
    if (isPastStart && isBeforeEnd) values.push(branch.value)
    if (isBeforeEnd) visit(branch.right)
  }
  visit(tree)
  return values
}
