import type { Usage } from "./values.ts"

export const noUsage: Usage = {
  input_tokens: 0,
  output_tokens: 0,
  cache_read_tokens: 0,
  cache_write_tokens: 0,
  cost_usd: null,
}

/** Drops the noise that binary fractions leave in sums and differences of dollars. */
export const roundCost = (dollars: number): number => Math.round(dollars * 1e10) / 1e10

/** A cost stays unknown only while no part of the sum has one. */
export const addUsage = (a: Usage, b: Usage): Usage => ({
  input_tokens: a.input_tokens + b.input_tokens,
  output_tokens: a.output_tokens + b.output_tokens,
  cache_read_tokens: a.cache_read_tokens + b.cache_read_tokens,
  cache_write_tokens: a.cache_write_tokens + b.cache_write_tokens,
  cost_usd: a.cost_usd === null && b.cost_usd === null ? null : roundCost((a.cost_usd ?? 0) + (b.cost_usd ?? 0)),
})

/** What running totals add to those seen before. A total that fell was reset, so all of it is new. */
export const usageSince = (before: Usage, totals: Partial<Usage>): Usage => {
  const growth = (field: keyof Usage): number => {
    const was = before[field] ?? 0
    const is = totals[field]
    if (is === undefined || is === null) return 0
    return is < was ? is : is - was
  }
  return {
    input_tokens: growth("input_tokens"),
    output_tokens: growth("output_tokens"),
    cache_read_tokens: growth("cache_read_tokens"),
    cache_write_tokens: growth("cache_write_tokens"),
    cost_usd: typeof totals.cost_usd === "number" ? roundCost(growth("cost_usd")) : null,
  }
}
