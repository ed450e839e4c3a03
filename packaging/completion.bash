# shellcheck shell=bash
# Completion of memtrace for bash. It needs the package bash-completion.

# Prints a line for each option of a subcommand: its name, the kind of its value, and any choices.
_memtrace_options() {
    case $1 in
    # @BASH_OPTIONS@
    esac
}

_memtrace() {
    local cur prev words cword split subcommand='' i name kind choices names=''
    _init_completion -s || return

    local subcommands
    subcommands=$(_memtrace_options --subcommands)
    ((cword > 1)) && [[ " $subcommands " == *" ${words[1]} "* ]] && subcommand=${words[1]}
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done

    while read -r name kind choices; do
        [[ $name == --* ]] && names+=" $name"
        [[ $name == "$prev" && $kind ]] || continue
        case $kind in
        file) _filedir ;;
        directory) _filedir -d ;;
        pid) _pids ;;
        choice) mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur") ;;
        esac
        return
    done < <(_memtrace_options "$subcommand")
    $split && return

    if ((cword == 1)) && [[ $cur != -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$subcommands" -- "$cur")
    elif [[ $cur == -* || -z $subcommand || $subcommand == doctor || $subcommand == scan ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$names" -- "$cur")
    else
        _filedir
    fi
}

complete -F _memtrace memtrace
