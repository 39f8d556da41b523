# Runs each step. Unless trying again may help, it then tells the workers that no other driver will come.
trap 'kill $!; wait; exit 143' TERM
for step; do
  eval "exec distsom $step" '--engine="$DASK_SCHEDULER_ADDRESS"' &
  wait $!
  status=$?
  [ $status = 0 ] || break
done
[ $status -gt 2 ] || python -c 'import distributed, pathlib; distributed.Client().run(pathlib.Path("finished").touch)'
exit $status
