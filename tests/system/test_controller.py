"""The chart's Jobs under Kubernetes' own controller manager. The test sets pods' statuses, as a kubelet would."""

import json
import secrets

import pytest
import yaml

from tests.support import wait_for
from tests.system.programs import CHART, background, call


@pytest.fixture(scope="module")
def kubectl(access, tmp_path_factory):
    folder, given = tmp_path_factory.mktemp("controller"), dict(option[2:].split("=", 1) for option in access)
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "a", "cluster": {key: given[key] for key in ("server", "certificate-authority")}}],
        "users": [{"name": "a", "user": {"token": given["token"]}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    (folder / "config").write_text(json.dumps(config))
    manager = ["kube-controller-manager", f"--kubeconfig={folder}/config", "--secure-port=0", "--leader-elect=false"]
    with background([*manager, "--controllers=job,ttl-after-finished,garbagecollector"], folder / "log"):
        yield lambda *words, **options: call("kubectl", *access, *words, **options)


class Release:
    def __init__(self, kubectl, **values):
        self.kubectl, self.name = kubectl, f"job-{secrets.token_hex(3)}"
        text = call("helm", "template", self.name, CHART, "--values", "-", input=json.dumps(values))
        jobs = [item for item in yaml.safe_load_all(text) if item["kind"] == "Job"]
        kubectl("create", "--filename=-", input=yaml.safe_dump_all(jobs))

    def _get(self, kind, selector):
        return json.loads(self.kubectl("get", kind, f"--selector={selector}", "--output=json"))["items"]

    def pods(self, role):
        """Those that have not ended."""
        pods = self._get("pods", f"job-name={self.name}-{role}")
        return [pod for pod in pods if pod["status"]["phase"] == "Pending"]

    def await_pods(self, role, count):
        return wait_for(lambda: len(pods := self.pods(role)) == count and pods)

    def jobs(self):
        return {job["metadata"]["name"].split("-")[-1]: job for job in self._get("jobs", f"distsom-job={self.name}")}

    def await_end(self, role):
        def reason():
            conditions = self.jobs()[role]["status"].get("conditions", [])
            return next((own["reason"] for own in conditions if own["type"] in ("Complete", "Failed")), None)

        return wait_for(reason)

    def end(self, pod, code, is_evicted=False):
        """Long ago, so that the controller does not pause before the next pod."""
        container, long_ago = pod["spec"]["containers"][0], "2020-01-01T00:00:00Z"
        state = {"terminated": {"exitCode": code, "finishedAt": long_ago}}
        ended = {"name": container["name"], "image": container["image"], "imageID": "", "state": state}
        status = {"phase": "Failed" if code else "Succeeded"}
        status["containerStatuses"] = [ended | {"ready": False, "restartCount": 0}]
        status["conditions"] = [{"type": "DisruptionTarget", "status": "True"}] * is_evicted
        patch = json.dumps({"status": status})
        self.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "--type=merge", "--patch", patch)


@pytest.mark.parametrize(
    ("codes", "reason"),
    [
        ([1], "PodFailurePolicy"),
        ([2], "PodFailurePolicy"),
        ([75, 0], "CompletionsReached"),
        ([137, 75], "BackoffLimitExceeded"),
    ],
)
def test_a_driver_is_tried_again_only_where_that_may_help(kubectl, codes, reason):
    release = Release(kubectl, retries=1)
    for code in codes:
        release.end(*release.await_pods("driver", 1), code)
    assert release.await_end("driver") == reason and not release.pods("driver")


def test_an_eviction_costs_no_retry(kubectl):
    release = Release(kubectl, retries=0)
    release.end(*release.await_pods("driver", 1), 1, is_evicted=True)
    release.end(*release.await_pods("driver", 1), 0)
    assert release.await_end("driver") == "CompletionsReached"


def test_a_killed_worker_is_replaced_until_one_has_succeeded(kubectl):
    release = Release(kubectl)
    release.end(release.await_pods("workers", 2)[0], 1)
    for pod, code in zip(release.await_pods("workers", 2), (0, 1), strict=True):
        release.end(pod, code)
    assert release.await_end("workers") == "CompletionsReached" and not release.pods("workers")


def test_a_suspended_job_waits_and_a_finished_one_is_removed(kubectl):
    release = Release(kubectl, suspend=True, ttlSecondsAfterFinished=0)
    wait_for(lambda: all(job["status"].get("conditions") for job in release.jobs().values()))
    assert not release.pods("driver") and not release.pods("workers")
    kubectl("patch", "job", f"{release.name}-driver", "--patch", '{"spec": {"suspend": false}}')
    release.end(*release.await_pods("driver", 1), 0)
    wait_for(lambda: list(release.jobs()) == ["workers"])


def test_the_deadline_ends_both_jobs(kubectl):
    release = Release(kubectl, deadlineSeconds=1)
    assert release.await_end("driver") == release.await_end("workers") == "DeadlineExceeded"
