# A worker ends when its scheduler does. Unless the job has finished, it then waits for the next driver's.
trap 'kill $!; wait; exit 143' TERM
status=1
until [ -e finished ]; do
  dask worker "$@" &
  wait $! || exit $status
  status=0  # this worker has served, so a driver that does not come back is no fault of its own
done
