// Each script hands the words up to the cursor to `drover __complete`, so a saved one does not go stale.

// Bash splits words at = and :, and replaces only what follows them. The bash of macOS has no compopt.
const bash = `_drover() {
  local word line words=() glue=
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD}"; do
    if [[ \${#words[@]} -gt 0 && ($glue || $word == [=:]) ]]; then words[\${#words[@]}-1]+=$word; else words+=("$word"); fi
    [[ $word == [=:] ]] && glue=1 || glue=
  done
  word=\${words[\${#words[@]}-1]}
  COMPREPLY=()
  compopt +o default 2>/dev/null || true
  while IFS=$'\\t' read -r line _; do
    case $line in
      :files) compopt -o default 2>/dev/null ;;
      :folders) compopt -o dirnames 2>/dev/null ;;
      *) COMPREPLY+=("\${line#"\${word%"\${word##*[=:]}"}"}") ;;
    esac
  done < <(drover __complete "\${words[@]}" 2>/dev/null)
}
complete -o default -F _drover drover
`

const zsh = `#compdef drover
_drover() {
  local -a lines=(\${(f)"$(drover __complete "\${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  case $lines[1] in
    :files) compset -P '--*='; _files ;;
    :folders) compset -P '--*='; _files -/ ;;
    *) lines=("\${(@)lines//:/\\\\:}"); lines=(\${lines/$'\\t'/:}); _describe drover lines ;;
  esac
}
if [[ $funcstack[1] == _drover ]]; then _drover; else compdef _drover drover; fi
`

const fish = `function __drover_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l lines (drover __complete $words[2..] "$word" 2>/dev/null)
    switch "$lines[1]"
        case :files :folders
            set -l flag (string match -r -- '^--[^=]*=' "$word")
            set -l paths (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$word"))
            test $lines[1] = :folders; and set paths (string match -er -- '/(?:\\t|$)' $paths)
            string join \\n -- "$flag"$paths
        case '*'
            string join \\n -- $lines
    end
end
complete -c drover -f -a '(__drover_complete)'
`

export const scripts = { bash, zsh, fish }
