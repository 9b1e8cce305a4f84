# Completion of gpurun for bash, which bash-completion loads on demand.
# shellcheck shell=bash

# By subcommand, by subcommand, and by option.
declare -gA _gpurun_options=() _gpurun_takes_command=() _gpurun_values=()
# @GENERATED@

_gpurun_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_gpurun_value() {
    local kind=${_gpurun_values[$1]-} earlier='' program=${words[0]}
    if [[ $kind == @(hosts|checks) && $cur == *,* ]]; then
        earlier=${cur%,*},
        cur=${cur##*,}
    fi
    case $kind in
    files) _filedir ;;
    folders) _filedir -d ;;
    hosts) _known_hosts_real -a -- "$cur" ;;
    users) _gpurun_offer -u ;;
    commands) _gpurun_offer -c ;;
    variables) _gpurun_offer -e ;;
    checks)
        __expand_tilde_by_ref program
        _gpurun_offer -W "$("$program" check --list 2>/dev/null | awk 'NR > 1 { print $1 }')"
        ;;
    choices\|*) IFS='|' _gpurun_offer -W "${kind#*|}" ;;
    esac
    # bash replaces only what follows the last colon, as in qs2:4,qs
    [[ $COMP_WORDBREAKS != *:* ]] || earlier=${earlier##*:}
    COMPREPLY=("${COMPREPLY[@]/#/$earlier}")
}

# Completes the job's own command line, which starts at this one of `words`.
_gpurun_command() {
    local before offset=0
    # COMP_WORDS has more words, since it is also split at = and :
    printf -v before %s "${words[@]:0:$1}"
    while [[ $before ]] && ((offset < COMP_CWORD)); do
        before=${before#"${COMP_WORDS[offset++]}"}
    done
    _command_offset "$offset"
}

_gpurun() {
    # shellcheck disable=SC2034 # _init_completion sets prev too.
    local cur prev words cword subcommand=run at=1 word
    _init_completion -n =: || return
    if ((cword > 1)) && [[ ${_gpurun_options[${words[1]}]-} ]]; then
        subcommand=${words[at++]}
    fi
    while ((at < cword)) && [[ ${words[at]} == -* && ${word-} != -- ]]; do
        word=${words[at++]}
        [[ -z ${_gpurun_values[$word]-} ]] || ((++at))
    done

    if ((at > cword)); then
        _gpurun_value "$word"
    elif ((at < cword)) || [[ ${word-} == -- ]]; then
        [[ -z ${_gpurun_takes_command[$subcommand]-} ]] || _gpurun_command "$at"
    elif [[ $cur == -*=* ]]; then
        word=${cur%%=*} cur=${cur#*=}
        _gpurun_value "$word"
    elif [[ $cur == -* || -z ${_gpurun_takes_command[$subcommand]-} ]]; then
        _gpurun_offer -W "${_gpurun_options[$subcommand]}"
    else
        ((cword > 1)) || _gpurun_offer -W "${!_gpurun_options[*]}"
        ((${#COMPREPLY[@]})) || _gpurun_command "$at"
    fi
}

complete -F _gpurun gpurun
