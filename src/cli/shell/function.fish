# No program can change its shell's folder, so teamtree leaves the folder in a file for this function.
function teamtree
    set --local file (command mktemp); or return
    command teamtree --cd-file $file $argv
    set --local outcome $status
    if test -s $file
        cd (string collect <$file); or set outcome $status
    end
    command rm -f -- $file
    return $outcome
end
