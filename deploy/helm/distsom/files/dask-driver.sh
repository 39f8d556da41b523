# Runs distsom, then tells the workers that no other driver will come.
trap 'kill $!; wait; exit 143' TERM
distsom "$@" &
wait $! || exit
python -c 'import distributed, pathlib; distributed.Client().run(pathlib.Path("finished").touch)' || true
