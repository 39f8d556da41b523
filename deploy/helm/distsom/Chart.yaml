apiVersion: v2
name: distsom
description: One distsom command, run as a job on Dask or Ray
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.29.0-0"  # for the scheduler as a native sidecar
