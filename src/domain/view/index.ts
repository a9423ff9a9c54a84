// What a screen shows, folded from a query's snapshot and the events after it. It is pure, and loads no library.

export type * from "../shapes.ts"
export { addPage, type Board, boardOf, foldBoard, sessionOf, sessionsOf } from "./board.ts"
export {
  addEarlierItems,
  foldSession,
  type LiveSession,
  liveSessionOf,
  type SessionSnapshot,
} from "./live-session.ts"
export { itemsOf, lastOrderOf, type Transcript } from "./transcript.ts"
