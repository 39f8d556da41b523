# A worker ends when its scheduler does. Unless the job has finished, it then waits for the next driver's.
# Only a finished job is a success: once one pod has succeeded, Kubernetes replaces no other.
trap 'kill $!; wait; exit 143' TERM
until [ -e finished ]; do
  dask worker "$@" &
  wait $! || [ -e finished ] || exit 1
done
