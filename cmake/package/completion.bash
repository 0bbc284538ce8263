# Bash completion for atc, omtool and opptool.
#
# It lists no flags of its own. `PROGRAM --completions [COMMAND]` prints a line for each word that
# may follow: the word, its kind (command, switch, value, file or folder), and its choices.

# Sets `words` to the line up to the cursor. Bash has also split it at "=" and ":".
_openatc_words() {
  local line=${COMP_LINE:0:COMP_POINT} i
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then words+=(""); fi
    line=${line#"${line%%[![:space:]]*}"}
    words[-1]+=${line:0:${#COMP_WORDS[i]}}
    line=${line:${#COMP_WORDS[i]}}
  done
}

# Offers those of the arguments that begin with `typed`, less the part of it that Bash keeps.
_openatc_offer() {
  local candidate
  for candidate; do
    if [[ $candidate == "$typed"* ]]; then COMPREPLY+=("${candidate:kept}"); fi
  done
}

# Readline's own completion of paths knows about quotes, ~ and variables.
_openatc_value() {
  local flag=$1 prefix=$2 list
  case ${kinds[$flag]-} in
    file) compopt -o default 2>/dev/null ;;
    folder) compopt -o dirnames 2>/dev/null ;;
    *)
      read -ra list <<<"${choices[$flag]-}"
      _openatc_offer "${list[@]/#/$prefix}"
      ;;
  esac
}

# Offline models and folders or, if there are none, any file.
_openatc_model() {
  local found
  found=$(compgen -f -X '!*.om' -- "${typed:kept}"; compgen -d -- "${typed:kept}")
  if [[ -n $found ]]; then mapfile -t COMPREPLY <<<"$found"; fi
  compopt -o default ${found:+-o filenames} 2>/dev/null
}

_openatc_complete() {
  local -a words=() names=()
  local -A kinds=() choices=()
  COMPREPLY=()
  _openatc_words
  local typed=${words[-1]} program=${words[0]/#\~\//$HOME/} command='' name kind rest
  local replaced=${2-${typed##*[=:]}}
  local kept=$((${#typed} - ${#replaced}))
  if [[ ${program##*/} != atc ]] && ((${#words[@]} > 2)); then command=${words[1]}; fi
  while read -r name kind rest; do
    case $kind in command | switch | value | file | folder)
      names+=("$name") && kinds[$name]=$kind && choices[$name]=$rest
      ;;
    esac
  done <<<"$("$program" --completions ${command:+"$command"} 2>/dev/null)"
  if ((${#names[@]} == 0)); then
    compopt -o default 2>/dev/null
    return 0
  fi

  # What the earlier words leave open. A flag may have - for _.
  local waiting='' has_flags=1 files=0 i
  for ((i = ${#command} ? 2 : 1; i < ${#words[@]} - 1; i++)); do
    name=${words[i]#--}
    name=--${name//-/_}
    if [[ -n $waiting ]]; then
      waiting=''
    elif ((!has_flags)) || [[ ${words[i]} != -* ]]; then
      files=$((files + 1))
    elif [[ $name == -- ]]; then
      has_flags=0
    elif [[ ${kinds[$name]-switch} != switch ]]; then
      waiting=$name
    fi
  done

  name=${typed%%=*}
  name=${name#--}
  name=--${name//-/_}
  if [[ -n $waiting ]]; then
    _openatc_value "$waiting" ''
  elif ((has_flags)) && [[ $typed == --*=* ]]; then
    _openatc_value "$name" "${typed%%=*}="
  elif [[ -n $command ]] && { ((!has_flags)) || [[ $typed != -* ]]; }; then
    if [[ ${program##*/} == omtool ]] && ((files == 0)); then
      _openatc_model
    else
      compopt -o default 2>/dev/null
    fi
  else
    if [[ $typed == --* ]]; then typed=$name; fi
    for name in "${names[@]}"; do
      case ${kinds[$name]} in
        command) _openatc_offer "$name" ;;
        switch) [[ -z $typed && ${program##*/} != atc ]] || _openatc_offer "$name" ;;
        *) _openatc_offer "$name=" ;;
      esac
    done
    if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *= ]]; then
      compopt -o nospace 2>/dev/null
    fi
  fi
  return 0
}

complete -F _openatc_complete atc omtool opptool
