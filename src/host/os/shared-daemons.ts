import { type ProcessEntry, withKin } from "./process-table.ts"

/** Programs that detach and then serve whoever asks, so that the user's own work may be inside one that an agent started. */
const SHARED_DAEMON =
  /^(tmux.*|screen|SCREEN|zellij|dtach|abduco|wezterm-mux-ser.*|emacs.*|gpg-agent|ssh|ssh-agent|catatonit|conmon|dbus-daemon)$/

/** A job that has left its pane still names its multiplexer: `TMUX=socket,pid,index` or `STY=pid.name`. */
const namesDaemon = (entry: ProcessEntry, { pid }: ProcessEntry): boolean =>
  entry.variable("TMUX")?.split(",").at(-2) === String(pid) || entry.variable("STY")?.split(".")[0] === String(pid)

/**
 * The shared daemons among a family's members, and what runs under them. All of those inherit the family's marker,
 * whoever asked for them, so none can be shown to be the agent's.
 */
export const sharedDaemonsAmong = (members: ReadonlyArray<ProcessEntry>): ReadonlySet<ProcessEntry> => {
  // A daemon leads a session of its own, and its parent has gone. A client of the same name, such as a tunnel, does not.
  const isDetached = ({ pid, parent, group }: ProcessEntry): boolean =>
    group === pid && parent !== process.pid && !members.some((other) => other.pid === parent)
  const daemons = members.filter((entry) => SHARED_DAEMON.test(entry.name) && isDetached(entry))
  return withKin(
    members.filter((entry) => daemons.some((daemon) => entry === daemon || namesDaemon(entry, daemon))),
    members,
  )
}
