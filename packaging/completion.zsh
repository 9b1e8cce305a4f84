#compdef gpurun

# @GENERATED@

_gpurun_value() {
    local -a ids
    case $1 in
    (files) _files ;;
    (folders) _files -/ ;;
    (hosts) compset -P '*,'; _hosts ;;
    (users) _users ;;
    (commands) _command_names -e ;;
    (variables) _parameters -g '*export*' ;;
    (checks)
        compset -P '*,'
        ids=(${(f)"$(_call_program checks $program check --list 2>/dev/null)"})
        ids=(${ids[2,-1]/ ##[^ ]## ##/:})
        _describe -t checks check ids
        ;;
    (*) _message -e value value ;;
    esac
}

_gpurun_first_word() {
    ((is_first)) && _describe -t subcommands subcommand subcommands || _command_names -e
}

_gpurun() {
    local program=$words[1] subcommand=run is_first=$((CURRENT == 2))
    local -a subcommands specs
    _gpurun_list_subcommands
    if ((!is_first && ${subcommands[(I)${(b)words[2]}:*]})); then
        subcommand=$words[2]
        shift words
        ((CURRENT--))
    fi
    _gpurun_list_specs $subcommand
    _arguments -S : $specs
}

_gpurun "$@"
