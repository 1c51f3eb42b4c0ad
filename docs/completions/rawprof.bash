# shellcheck shell=bash
# Completion for rec, symb and conv. It works with or without the package bash-completion.
# Where a function offers nothing, bash offers file names.

_rawprof_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

# Usage: _rawprof_complete WORD OPTIONS
# Completes an option, or the value of the option before WORD.
_rawprof_complete() {
    local word=$1 option=${COMP_WORDS[COMP_CWORD - 1]}
    # Bash makes three words of --option=value.
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    case $option in
    --capture) _rawprof_offer -W 'auto stop bpf peek' -- "$word" ;;
    --to) _rawprof_offer -W 'summary lines tree callers stalls top stacks html flamegraph speedscope gecko pprof folded' -- "$word" ;;
    --mode) _rawprof_offer -W 'cpu wall gil task peak leaks allocated' -- "$word" ;;
    --sort) _rawprof_offer -W 'self total' -- "$word" ;;
    --frames) _rawprof_offer -W 'own python mixed all' -- "$word" ;;
    -p | --pid) _rawprof_offer -W "$(cd /proc && echo [0-9]*)" -- "$word" ;;
    *) [[ $word != -* ]] || _rawprof_offer -W "$2 --quiet --help --version" -- "$word" ;;
    esac
}

_rawprof_rec() {
    local at
    for ((at = 1; at < COMP_CWORD; at++)); do
        [[ ${COMP_WORDS[at]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((at + 1))
        elif ((at + 1 == COMP_CWORD)); then
            _rawprof_offer -c -- "$2"
        fi
        return
    done
    _rawprof_complete "$2" '--output --pid --rate --duration --once --capture --no-native
        --no-subprocesses --no-idle --no-tasks --wait-all --tag --save-binaries --rotate --keep --supervised
        --verbose --report --locals --memory'
}

_rawprof_symb() {
    _rawprof_complete "$2" '--symbols --search --sysroot --no-source --jobs --chunks --exe
        --follow --serve'
}

_rawprof_conv() {
    _rawprof_complete "$2" '--to --output --open --mode --frames --own --hide --sort --limit --no-source
        --no-mmap --task --tasks --threads --processes --no-lines
        --full-filenames --base --follow --push --service --pid --thread --tag --from --until
        --focus --ignore --symbols --search --sysroot'
}

complete -o default -F _rawprof_rec rawprof-rec rec
complete -o default -F _rawprof_symb rawprof-symb symb
complete -o default -F _rawprof_conv rawprof-conv conv
