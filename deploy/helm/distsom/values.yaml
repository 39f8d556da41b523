# dask, or ray (which needs the KubeRay operator).
engine: dask

image:
  repository: distsom
  tag: ""  # by default the chart's appVersion
  digest: ""  # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets

# The arguments of distsom: any command but demo, info and compile. The chart adds --engine, --n-workers and --timeout.
# To a fit or a sweep without --checkpoint it adds one: the output's path with ".checkpoint" at its end.
args: [fit, som, /data/input.zarr, -o, /data/som.npz]
steps: []  # in place of args: several such lists, which run in turn on one cluster

# Threads and memory limits follow from these. CPUs are whole numbers, and memory is in Mi or Gi.
# Each role may also have its own nodeSelector, tolerations, affinity and priorityClassName, in place of those below.
workers:
  count: 2
  min: 0  # start once so many have come; 0 stands for all
  cpu: 4
  memory: 8Gi
driver:  # given to the Dask scheduler too; on Ray, this is the head
  cpu: 1
  memory: 4Gi

waitSeconds: 600  # how long the driver waits for the workers, and a Dask worker for a driver
retries: 3  # how often a driver is started again; on Dask, only where that may help
deadlineSeconds: 0  # the most time for the whole job; 0 stands for no limit
ttlSecondsAfterFinished: -1  # after so long, Kubernetes removes a job that has ended; -1 leaves that to its defaults
suspend: false  # make no pod until this is lifted, as Kueue does

data:
  claim: ""  # a PersistentVolumeClaim that every pod can mount (ReadWriteMany)
  mountPath: /data
  s3:
    existingSecret: ""  # with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    endpoint: ""  # for a store other than Amazon's
    region: ""

serviceAccountName: ""
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
labels: {}  # on every object and pod
annotations: {}  # on every job and pod
env: []  # for every container, as in a pod's spec
volumes: []
volumeMounts: []
networkPolicy: true

dask:
  tlsSecret: ""  # a Secret with the keys ca.crt, tls.crt and tls.key

ray:
  version: "2.61.0"  # of Ray in the image
  maxWorkers: 0  # above workers.count, this turns autoscaling on
  operatorNamespace: kuberay  # whose operator the network policy admits
