const FIXED_OFFSET = /^([+-])([01]\d|2[0-3]):(00|15|30|45)$/

/** Every time zone's days begin on a quarter of an hour. */
export const QUARTER_HOUR_MS = 15 * 60_000

/** Names the day, as YYYY-MM-DD, on which a time falls in a zone such as Asia/Tokyo or +05:30. Undefined if there is no such zone. */
export const daysIn = (timeZone: string): ((timeMs: number) => string) | undefined => {
  const [, sign, hours, minutes] = FIXED_OFFSET.exec(timeZone) ?? []
  if (sign !== undefined) {
    const offsetMs = (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000
    return (timeMs) => new Date(timeMs + offsetMs).toISOString().slice(0, 10)
  }
  try {
    // Swedish dates are ISO dates.
    return new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short" }).format
  } catch {
    return undefined
  }
}
