//! The convertor's Job as it is made, and what its pod tells afterwards.

use k8s_openapi::api::core::v1::{ContainerStatus, PodStatus};
use nodewise_api_yurt::names::{COMPONENT_LABEL, CONVERTOR_COMPONENT, NODE_ANNOTATION};
use nodewise_api_yurt::{Order, Outcome, Report};
use nodewise_edge::Run;
use serde_json::{Value, json};

use crate::args::Settings;

const HUB_PROGRAM: &str = "/handover/yurthub";
/// That of a convertor which ends by itself without success.
const FAILURE_CODE: i32 = 1;

pub fn manifest(name: &str, order: &Order, settings: &Settings) -> Value {
    let pod = pod(order, settings);
    let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": pod["metadata"]});
    job["metadata"]["name"] = name.into();
    // The operator retries, and deletes the Job once it has recorded the result.
    job["spec"] = json!({"backoffLimit": 0, "template": pod});
    job
}

/// It has no token, and asks for no resources, so that a full node takes it without evicting anything.
pub fn pod(order: &Order, settings: &Settings) -> Value {
    // The kubelet would expand $(NAME), and shorten $$. In JSON, a dollar can be only in a string.
    let text = json!(order).to_string().replace('$', r"\u0024");
    let mut command = vec!["nodewise-convertor", "run", "--order", &text, "--report", "/dev/termination-log"];
    command.extend(["--pod", "$(POD_NAMESPACE)/$(POD_NAME)"]);
    command.extend(order.hub.iter().flat_map(|_| ["--hub-program", HUB_PROGRAM]));
    let mounts = json!([{"name": "handover", "mountPath": "/handover"}]);
    let handover = order.hub.iter().map(|hub| {
        json!({
            "name": "hub",
            "image": hub.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["cp", "/usr/local/bin/yurthub", HUB_PROGRAM],
            "volumeMounts": mounts,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        })
    });
    let own = |name: &str, field: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}});
    let pull_secrets = settings.pull_secrets.iter().map(|name| json!({"name": name}));
    json!({
        "metadata": {"labels": {COMPONENT_LABEL: CONVERTOR_COMPONENT}, "annotations": {NODE_ANNOTATION: order.node}},
        "spec": {
            "nodeName": order.node,
            "restartPolicy": "Never",
            "hostPID": true,
            "hostNetwork": true,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": pull_secrets.collect::<Vec<_>>(),
            "volumes": [{"name": "handover", "emptyDir": {}}],
            "initContainers": handover.collect::<Vec<_>>(),
            "containers": [{
                "name": "convertor",
                "image": settings.image,
                "imagePullPolicy": settings.pull_policy,
                "command": command,
                "env": [own("POD_NAMESPACE", "metadata.namespace"), own("POD_NAME", "metadata.name")],
                "volumeMounts": mounts,
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {"privileged": true, "runAsUser": 0},
            }],
        },
    })
}

/// `has_ended` is what the Job says, which was read before the pod.
pub fn run(has_ended: bool, pod: Option<&PodStatus>) -> Run {
    let Some(pod) = pod else {
        return if has_ended { Run::Lost("the Job's pod was deleted".to_owned()) } else { Run::Waiting(None) };
    };
    let state = pod.container_statuses.iter().flatten().next().and_then(|convertor| convertor.state.as_ref());
    let ending = state.and_then(|state| state.terminated.as_ref());
    if let Some(ending) = ending
        && let Some(mut report) = ending.message.as_ref().and_then(|text| serde_json::from_str::<Report>(text).ok())
    {
        // A convertor that is killed leaves the report that it began with, which cannot say why.
        if report.outcome == Outcome::Interrupted && ending.exit_code != FAILURE_CODE {
            let start = format!("{}, with code {}", report.message, ending.exit_code);
            report.message = words(&start, [pod.reason.as_ref().map_or(&ending.reason, |_| &pod.reason), &pod.message]);
        }
        return Run::Reported(report);
    }
    let containers = || pod.init_container_statuses.iter().chain(&pod.container_statuses).flatten();
    if pod.phase.as_deref() == Some("Failed") && pod.reason.is_some() && containers().next().is_none() {
        Run::Rejected(words("the kubelet did not admit the convertor's pod", [&pod.reason, &pod.message]))
    } else if has_ended || ending.is_some() || pod.phase.as_deref() == Some("Failed") {
        let why = containers().find_map(death).unwrap_or_else(|| words("the pod ended", [&pod.reason, &pod.message]));
        Run::Lost(why)
    } else if state.is_some_and(|state| state.running.is_some()) {
        Run::Running
    } else {
        Run::Waiting(containers().find_map(obstacle))
    }
}

fn death(container: &ContainerStatus) -> Option<String> {
    let ending = container.state.as_ref()?.terminated.as_ref().filter(|ending| ending.exit_code != 0)?;
    let start = format!("the container {} ended with code {}", container.name, ending.exit_code);
    Some(words(&start, [&ending.reason, &ending.message]))
}

fn obstacle(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let is_routine = matches!(waiting.reason.as_deref()?, "ContainerCreating" | "PodInitializing");
    (!is_routine).then(|| words(&container.image, [&waiting.reason, &waiting.message]))
}

fn words(start: &str, rest: [&Option<String>; 2]) -> String {
    let rest = rest.into_iter().flatten().map(|text| text.trim()).filter(|text| !text.is_empty());
    [start].into_iter().chain(rest).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use nodewise_api_yurt::{Hub, Left, Role};

    use super::*;

    #[test]
    fn the_kubelet_finds_nothing_to_expand_in_an_order() {
        let flags = [("x".to_owned(), r"$(HOME) $$ \$".to_owned())].into();
        let order = Order {
            node: "n".into(),
            hub: Some(Hub { role: Role::Edge, image: "i".into(), flags }),
            timeout_seconds: 1,
        };
        let pod = pod(&order, &Settings::default());
        let text = pod["spec"]["containers"][0]["command"][3].as_str().unwrap();
        assert!(!text.contains('$'));
        assert_eq!(serde_json::from_str::<Order>(text).unwrap(), order);
    }

    #[test]
    fn the_report_of_a_convertor_that_was_killed_gets_the_cause() {
        let report = json!(Report { outcome: Outcome::Interrupted, left: Left::Parts, message: "ended".into() });
        for (code, reason, mut pod, wanted) in [
            (1, "Error", json!({}), "ended"),
            (137, "OOMKilled", json!({}), "ended, with code 137: OOMKilled"),
            (
                143,
                "Error",
                json!({"reason": "Evicted", "message": "low on disk"}),
                "ended, with code 143: Evicted: low on disk",
            ),
        ] {
            let state = json!({"terminated": {"exitCode": code, "reason": reason, "message": report.to_string()}});
            pod["containerStatuses"] = json!([{"state": state}]);
            let Run::Reported(told) = run(true, Some(&serde_json::from_value(pod).unwrap())) else { panic!() };
            assert_eq!(told.message, wanted);
        }
    }

    #[test]
    fn a_pod_tells_what_became_of_its_run() {
        let run_of = |list: &str, state: Value| {
            let container =
                json!({"name": "c", "image": "i", "imageID": "", "ready": false, "restartCount": 0, "state": state});
            run(false, Some(&serde_json::from_value(json!({list: [container]})).unwrap()))
        };
        let report = Report { outcome: Outcome::Failed, left: Left::Nothing, message: "why".into() };
        let reported = json!({"terminated": {"exitCode": 1, "message": json!(report).to_string()}});
        assert_eq!(run_of("containerStatuses", reported.clone()), Run::Reported(report));
        assert_eq!(run_of("initContainerStatuses", reported), Run::Waiting(None), "a hub's image cannot report");
        let full = serde_json::from_value(json!({"phase": "Failed", "reason": "OutOfpods"})).unwrap();
        assert_eq!(
            run(true, Some(&full)),
            Run::Rejected("the kubelet did not admit the convertor's pod: OutOfpods".into())
        );
        assert_eq!(run_of("containerStatuses", json!({"running": {}})), Run::Running);
        assert_eq!(run_of("containerStatuses", json!({"waiting": {"reason": "PodInitializing"}})), Run::Waiting(None));
        assert_eq!(
            run_of("initContainerStatuses", json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}})),
            Run::Waiting(Some("i: ErrImagePull: not found".into()))
        );
        assert_eq!(
            run_of(
                "containerStatuses",
                json!({"terminated": {"exitCode": 137, "reason": "Error", "message": "a log"}})
            ),
            Run::Lost("the container c ended with code 137: Error: a log".into())
        );
        assert_eq!(
            [run(false, None), run(true, None)],
            [Run::Waiting(None), Run::Lost("the Job's pod was deleted".into())]
        );
    }
}
