import { quoted } from "../../../../domain/shell-words.ts"
import type { Variables } from "../../../../domain/values.ts"

// What runs inside a container or a sandbox. It is POSIX shell, since that is all that an image is sure to have.

/** Begins a lane's own status lines among a program's output. No UTF-8 text holds this byte. */
export const STATUS_BYTE = 0xff

export interface LaneCommand {
  readonly command: ReadonlyArray<string>
  readonly directory: string
  readonly variables: Variables
}

/**
 * Runs one program on the shell's own streams. It prints `started` or `missing`, and then `exited` with the status and
 * whether some survivor still holds those streams. It drops all input up to the nonce, so that what the program left
 * unread is never taken for a command. The variables are set by a builtin, and so reach no command line and no file.
 */
export const launchScript = (nonce: string, { command, directory, variables }: LaneCommand): string => {
  const printStatus = `printf '\\${STATUS_BYTE.toString(8)}${nonce}%s\\n'`
  return `{
(
cd ${quoted(directory)} || exit
${Object.entries(variables)
  .map(([name, value]) => `export ${name}=${quoted(value)}`)
  .join("\n")}
command -v -- ${quoted(command[0] ?? "")} >/dev/null || { ${printStatus} missing; exit; }
${printStatus} started
exec ${command.map(quoted).join(" ")}
)
drover_status=$? drover_streams=free
for drover_fd in /proc/[0-9]*/fd/[012]; do
  case $drover_fd in /proc/$$/*) continue ;; */0) drover_own=0 ;; *) drover_own=1 ;; esac
  [ "$drover_fd" -ef /proc/$$/fd/$drover_own ] && drover_streams=held
done
${printStatus} "exited $drover_status $drover_streams"
while IFS= read -r drover_line || exit; [ "$drover_line" != ${nonce} ]; do :; done
}
`
}

export const LIST_PROCESSES = "cd /proc && echo [0-9]*"

/** Prints the command of each process that the first one has adopted. Its own child has its own command. */
export const LIST_ORPHANS = `first=$(tr '\\0\\n' '  ' </proc/1/cmdline)
for entry in /proc/[0-9]*; do
  grep -q '^PPid:[[:space:]]*1$' "$entry/status" || continue
  command=$(tr '\\0\\n' '  ' <"$entry/cmdline")
  [ "$command" = "$first" ] || printf '%s\\n' "$command"
done 2>/dev/null
exit 0`

const POLITE_ROUNDS = 40

/** Ends all processes but those in `$1` and those that carry this script: with SIGTERM, and after 2 s with SIGKILL. */
export const END_PROCESSES = `round=0 signal=TERM
while [ $round -le ${2 * POLITE_ROUNDS} ]; do
  left=
  for entry in /proc/[0-9]*; do
    case " 1 $$ $PPID $1 " in *" \${entry#/proc/} "*) continue ;; esac
    [ "$entry/fd/0" -ef /proc/$$/fd/1 ] && continue
    kill -$signal "\${entry#/proc/}" 2>/dev/null && left=yes
  done
  [ -n "$left" ] || break
  round=$((round + 1))
  if [ $round -lt ${POLITE_ROUNDS} ]; then signal=0; else signal=KILL; fi
  sleep 0.05
done`
