# dask, or ray (which needs the KubeRay operator).
engine: dask

image:
  repository: distsom
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets

# The arguments of distsom: any command but demo and info. The chart adds --engine, --n-workers and
# --timeout, and to a fit without --checkpoint it adds one: the output's path with ".checkpoint" at its end.
args: [fit, som, /data/input.zarr, -o, /data/som.npz]

# Threads and memory limits follow from these. CPUs are whole numbers, and memory is in Mi or Gi.
workers:
  count: 2
  cpu: 4
  memory: 8Gi
driver:  # given to the Dask scheduler too; on Ray, this is the head
  cpu: 1
  memory: 4Gi

waitSeconds: 600  # how long the driver waits for all workers, and a Dask worker for a driver
retries: 3  # how often a driver that failed is started again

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
networkPolicy: true

dask:
  tlsSecret: ""  # a Secret with the keys ca.crt, tls.crt and tls.key

ray:
  version: "2.61.0"  # of Ray in the image
  maxWorkers: 0  # above workers.count, this turns autoscaling on
  operatorNamespace: kuberay  # whose operator the network policy admits
