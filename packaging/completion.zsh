#compdef memtrace

local -a subcommands specs
local subcommand end=${words[(i)--]}

if (( end < CURRENT )); then
    shift $end words
    (( CURRENT -= end ))
    _normal
    return
fi

subcommands=(
    # @ZSH_SUBCOMMANDS@
)
if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
    _describe subcommand subcommands
    return
fi
if (( CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]} )); then
    subcommand=$words[2]
    shift words
    (( CURRENT-- ))
fi

case $subcommand in
# @ZSH_OPTIONS@
esac
[[ -z $subcommand || $subcommand == (doctor|scan) ]] || specs+=('*:recording:_files')
_arguments -s $specs
