# Tab completion of d and dbox for fish. `dbox --complete` supplies the candidates.

function __dbox_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l token (commandline --current-token --cut-at-cursor)
    set -e words[1]
    set -l candidates (command dbox --complete fish $words "$token" 2>/dev/null)
    if test "$candidates" = :files
        __fish_complete_path "$token"
    else
        string join \n -- $candidates
    end
end

# fish loads this file as dbox.fish, and as d.fish where d is dbox.
complete --command (basename (status filename) .fish) --no-files --arguments '(__dbox_complete)'
