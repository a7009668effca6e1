//! What the chart makes of its values, and what it refuses.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::release::{self, VERSION};
use crate::support::{Temporary, attempt, name, run};

fn template(flags: &str) -> Result<String, String> {
    attempt(&format!("helm template nodewise charts/nodewise --kube-version 1.30.0-eks-1 {flags}"), "")
}

fn objects(flags: &str) -> Vec<Value> {
    let text = template(&format!("--set image.repository=example.com:5000/team/nodewise {flags}")).unwrap();
    serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap()).collect()
}

fn of_kinds(kinds: &[&str], flags: &str) -> Vec<Value> {
    let mut objects = objects(flags);
    objects.retain(|object| kinds.iter().any(|kind| object["kind"] == *kind));
    objects
}

/// The objects that keep something running.
fn workloads(flags: &str) -> Vec<Value> {
    of_kinds(&["DaemonSet", "Deployment", "Kepler", "PowerMonitor"], flags)
}

fn find<'a>(objects: &'a [Value], kind: &str, component: &str) -> &'a Value {
    let wanted = format!("nodewise-{component}");
    objects.iter().find(|object| object["kind"] == kind && name(object) == wanted).unwrap_or(&Value::Null)
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn each_component_can_be_turned_off_alone() {
    for (component, left) in [
        ("exporter", "nodewise-master nodewise-operator nodewise-worker"),
        ("master", "kepler nodewise-operator nodewise-worker"),
        ("operator", "nodewise-master nodewise-worker"),
        ("worker", "kepler nodewise-master nodewise-operator"),
    ] {
        let workloads = workloads(&format!("--set {component}.enabled=false"));
        let mut names: Vec<_> = workloads.iter().map(name).collect();
        names.sort_unstable();
        assert_eq!(names.join(" "), left);
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn every_pod_has_this_versions_image_its_pull_secret_probes_and_requests() {
    let pods = workloads("--set exporter.enabled=false,image.pullSecrets={registry}");
    assert_eq!(pods.len(), 3);
    for pod in pods.iter().map(|workload| &workload["spec"]["template"]["spec"]) {
        let container = &pod["containers"][0];
        assert_eq!(container["image"], format!("example.com:5000/team/nodewise:{VERSION}"));
        assert_eq!(pod["imagePullSecrets"][0]["name"], "registry");
        for field in ["/livenessProbe", "/readinessProbe", "/resources/requests/cpu", "/resources/requests/memory"] {
            assert!(container.pointer(field).is_some(), "{field}");
        }
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn a_config_reaches_its_file_unchanged_and_rolls_only_its_own_pods() {
    let rule =
        json!({"name": "r", "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"vendor": [8086]}}]});
    let config = json!({
        "core": {"sleepInterval": 60_000_000_000_u64},
        "sources": {"pci": {"deviceClassWhitelist": ["0300", "12", "0e00"]}, "custom": [rule]},
    });
    let [plain, set] = [String::new(), format!("--set-json worker.config={config}")].map(|flags| objects(&flags));
    let file = find(&set, "ConfigMap", "worker")["data"]["nfd-worker.conf"].as_str().unwrap();
    assert_eq!(serde_yaml::from_str::<Value>(file).unwrap(), config);
    assert_ne!(find(&plain, "DaemonSet", "worker"), find(&set, "DaemonSet", "worker"));
    assert_eq!(find(&plain, "Deployment", "master"), find(&set, "Deployment", "master"));
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn upstreams_values_become_its_flags_and_the_rights_follow_them() {
    let master = json!({
        "replicaCount": 3, "instance": "Blue-1.a", "enableTaints": true, "extraLabelNs": ["a.io", "b.io"],
        "denyLabelNs": ["*"], "resyncPeriod": "1h30m", "nfdApiParallelism": 2_000_000, "extraArgs": ["-v=2"],
        "config": {"restrictions": {"nodeFeatureNamespaceSelector": {}}},
    });
    let flags = master.as_object().unwrap().iter().map(|(key, value)| format!("--set-json master.{key}={value}"));
    let flags = flags.collect::<Vec<_>>().join(" ");
    let set = objects(&format!("{flags} --set featureGates.DisableAutoPrefix=true,worker.admissionPolicy=false"));
    let wanted = "-enable-leader-election -enable-taints -deny-label-ns=* -extra-label-ns=a.io,b.io -instance=Blue-1.a \
                  -nfd-api-parallelism=2000000 -resync-period=1h30m -port=8080 -feature-gates=DisableAutoPrefix=true -v=2";
    let pod = &find(&set, "Deployment", "master")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["args"], json!(wanted.split(' ').collect::<Vec<_>>()));
    assert!(find(&set, "Role", "master").to_string().contains(r#""nodewise-brake-blue-1-a""#));

    let reads_namespaces = |objects| find(objects, "ClusterRole", "master").to_string().contains("namespaces");
    let has_policy = |objects| find(objects, "ValidatingAdmissionPolicyBinding", "worker").is_object();
    let plain = objects("");
    assert_eq!([reads_namespaces(&plain), reads_namespaces(&set)], [false, true]);
    assert_eq!([has_policy(&plain), has_policy(&set)], [true, false]);
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn the_exporters_values_reach_either_kind() {
    let specs = |flags: &str| -> Vec<Value> {
        of_kinds(&["Kepler", "PowerMonitor"], flags).iter_mut().map(|resource| resource["spec"].take()).collect()
    };
    let everywhere = json!({"nodeSelector": {"kubernetes.io/os": "linux"}, "tolerations": [{"operator": "Exists"}]});
    let deployment = |more: Value| {
        Value::Object([&everywhere, &more].into_iter().flat_map(|part| part.as_object().unwrap().clone()).collect())
    };
    let plain = json!({
        "metricLevels": ["node", "container", "pod"], "legacyMetrics": false, "deployment": deployment(json!({"port": 9103})),
    });
    assert_eq!(specs(""), [json!({"exporter": plain})]);
    assert_eq!(specs("--set power.kind=none"), [Value::Null; 0]);

    let shared = "--set priorityClassName=low,exporter.metricLevels={vm},exporter.resources.limits.memory=1Gi \
                  --set exporter.affinity.nodeAffinity.a=b,exporter.serviceMonitor.labels.release=mine";
    let (resources, affinity) = (json!({"limits": {"memory": "1Gi"}}), json!({"nodeAffinity": {"a": "b"}}));
    let kepler = json!({
        "metricLevels": ["vm"], "legacyMetrics": true, "serviceMonitor": {"labels": {"release": "mine"}},
        "deployment": deployment(json!({"port": 80, "resources": resources, "affinity": affinity, "priorityClassName": "low"})),
    });
    assert_eq!(specs(&format!("{shared},exporter.port=80,exporter.legacyMetrics=true")), [json!({"exporter": kepler})]);

    let own = "power.kind=PowerMonitor,exporter.priorityClassName=high,exporter.serviceMonitor.interval=1m \
               --set exporter.security.mode=rbac,exporter.security.allowedSANames={a:b}";
    let monitor = json!({
        "config": {"metricLevels": ["vm"]}, "serviceMonitor": {"interval": "1m", "labels": {"release": "mine"}},
        "deployment": deployment(json!({
            "resources": resources, "affinity": affinity, "priorityClassName": "high",
            "security": {"mode": "rbac", "allowedSANames": ["a:b"]},
        })),
    });
    assert_eq!(specs(&format!("{shared},{own}")), [json!({"kepler": monitor})]);
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn the_operator_has_a_role_in_each_namespace_that_it_is_told_of() {
    for (flags, roles, made) in [
        ("-n own", "own", false),
        ("-n own --set power.kind=PowerMonitor", "own power-monitor", true),
        ("-n own --set power.kind=none,operator.namespaces={own,a}", "a own power-monitor", true),
        ("-n own --set power.kind=PowerMonitor,power.namespace=b,operator.namespaces={a}", "a b own", false),
        ("-n power-monitor --set power.kind=PowerMonitor", "power-monitor", false),
    ] {
        let objects = objects(flags);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let is_role = |object: &&Value| object["kind"] == "Role" && name(object) == "nodewise-operator";
        let granted: BTreeSet<_> =
            objects.iter().filter(is_role).map(|role| text(&role["metadata"]["namespace"])).collect();
        assert_eq!(Vec::from_iter(granted.clone()).join(" "), roles, "{flags}");

        let operator = find(&objects, "Deployment", "operator");
        let args = operator["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
        let watched = args.iter().filter_map(|arg| Some(text(arg).strip_prefix("--watch-namespaces=")?.to_owned()));
        assert_eq!(granted, watched.chain([text(&operator["metadata"]["namespace"])]).collect(), "{flags}");
        assert_eq!(args.contains(&json!("--deployment-namespace=b")), flags.contains("power.namespace"), "{flags}");

        let namespace = objects.iter().find(|object| object["kind"] == "Namespace");
        let policy = namespace.map(|namespace| text(&namespace["metadata"]["annotations"]["helm.sh/resource-policy"]));
        assert_eq!(policy.as_deref(), made.then_some("keep"), "{flags}");
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn no_rule_has_a_wildcard_or_escalates_or_reaches_every_secret() {
    let roles = of_kinds(&["ClusterRole", "Role"], "--set power.kind=PowerMonitor,edge.enabled=true");
    for component in ["crds", "edge", "exporter", "exporter-tokens", "master", "operator", "retire", "worker"] {
        assert!(find(&roles, "ClusterRole", component).is_object(), "{component}");
    }
    for role in &roles {
        for rule in role["rules"].as_array().unwrap() {
            let has = |field: &str, word: &str| rule[field].as_array().unwrap().contains(&json!(word));
            assert!(!rule.to_string().contains('*'), "{rule}");
            assert!(!has("verbs", "escalate") && !has("verbs", "impersonate"), "{rule}");
            assert!(role["kind"] == "Role" || !has("resources", "secrets"), "{rule}");
            let hands_out_rights =
                has("apiGroups", "rbac.authorization.k8s.io") || has("resources", "serviceaccounts/token");
            assert!(!hands_out_rights || rule["resourceNames"][0].is_string(), "{rule}");
        }
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn the_rights_of_edge_support_exist_only_while_it_is_on() {
    let rights = |flags| of_kinds(&["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"], flags);
    let (off, on) = (rights("--set upgradeCrds=false"), rights("--set upgradeCrds=false,edge.enabled=true"));
    for word in ["openyurt.io", "certificatesigningrequests", "signers", "jobs", "kube-system", "yurt-"] {
        let has_it = |objects: &[Value]| json!(objects).to_string().contains(word);
        assert_eq!([has_it(&off), has_it(&on)], [false, true], "{word}");
    }
    for rule in
        off.iter().filter(|role| name(role) != "nodewise-master").filter_map(|role| role["rules"].as_array()).flatten()
    {
        let has = |field: &str, word: &str| rule[field].as_array().unwrap().contains(&json!(word));
        let writes = ["create", "patch", "update", "delete"].iter().any(|verb| has("verbs", verb));
        assert!(!writes || !(has("resources", "nodes") || has("resources", "pods")), "{rule}");
    }
    for binding in off.iter().filter(|object| object["roleRef"].is_object()) {
        let (kind, role) = (&binding["roleRef"]["kind"], &binding["roleRef"]["name"]);
        assert!(off.iter().any(|object| object["kind"] == *kind && name(object) == role), "{binding}");
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn with_edge_support_the_operator_avoids_edge_nodes_unless_it_is_placed_otherwise() {
    let own = "--set edge.enabled=true,operator.affinity.nodeAffinity.a=b";
    let [off, on, placed] = ["", "--set edge.enabled=true", own]
        .map(|flags| find(&objects(flags), "Deployment", "operator")["spec"]["template"]["spec"].clone());
    let has_flag = |pod: &Value| pod["containers"][0]["args"].as_array().unwrap().contains(&json!("--edge"));
    assert_eq!([has_flag(&off), has_flag(&on)], [false, true]);

    let not_edge = json!({"key": "openyurt.io/is-edge-worker", "operator": "NotIn", "values": ["true"]});
    let term = json!({"weight": 100, "preference": {"matchExpressions": [not_edge]}});
    assert_eq!(on["affinity"], json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}));
    assert_eq!([&off["affinity"], &placed["affinity"]], [&Value::Null, &json!({"nodeAffinity": {"a": "b"}})]);
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn the_job_that_guards_converted_nodes_runs_before_any_other_even_without_lookups() {
    for (flags, events) in [("--set edge.enabled=true", "pre-delete"), ("", "pre-delete,pre-rollback,pre-upgrade")] {
        let annotation = |job: &Value, key: &str| job["metadata"]["annotations"][key].as_str().unwrap().to_owned();
        let mut jobs = of_kinds(&["Job"], flags);
        jobs.sort_by_key(|job| annotation(job, "helm.sh/hook-weight").parse::<i32>().unwrap());
        assert_eq!((name(&jobs[0]), &*annotation(&jobs[0], "helm.sh/hook")), ("nodewise-retire-edge", events));
    }
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn on_openshift_only_the_worker_names_its_user() {
    let with_a_user = |flags| {
        let mut pods = of_kinds(&["DaemonSet", "Deployment", "Job"], flags);
        pods.retain(|pod| pod["spec"]["template"]["spec"]["securityContext"]["runAsUser"].is_number());
        pods.iter().map(|pod| name(pod).replace("nodewise-", "")).collect::<BTreeSet<_>>()
    };
    assert_eq!(Vec::from_iter(with_a_user("")), ["crds", "master", "operator", "retire", "retire-edge", "worker"]);
    assert_eq!(Vec::from_iter(with_a_user("--api-versions security.openshift.io/v1")), ["worker"]);
}

#[test]
#[ignore = "needs Helm; run hack/test"]
fn a_mistake_is_refused_with_its_fix_or_its_key() {
    for (flags, wanted) in [
        ("", "--set image.repository="),
        ("--set image.repository=a/b:1", "A tag goes in image.tag"),
        ("--set image.repository=a/b --kube-version 1.29.9", "needs Kubernetes 1.30 or newer, and this is v1.29.9"),
        ("--set image.repository=a/b,worker.enable=false", "enable"),
        ("--set image.repository=a/b,exporter.port=0", "port"),
        ("--set image.repository=a/b,power.kind=kepler", "kind"),
        ("--set image.repository=a/b,exporter.security.mode=rbac", "a Kepler has no security mode"),
        ("--set image.repository=a/b,power.kind=PowerMonitor,exporter.port=9103", "always serves on 28282"),
        ("--set image.repository=a/b,power.kind=PowerMonitor,exporter.legacyMetrics=true", "never serves the legacy"),
        ("--set image.repository=a/b,worker.config.sources.pci.deviceClassWhitelist={03,12}", "Put it in quotes"),
        ("--set image.repository=a/b,worker.config.sources.custom[0].matchExpressions.class.value={192}", "in quotes"),
        ("--set image.repository=a/b,master.extraArgs={-instance=x}", "Set master.instance"),
        ("--set image.repository=a/b,master.resyncPeriod=60", "resyncPeriod"),
        ("--set image.repository=a/b,gc.enable=false", "enable"),
        ("--set image.repository=a/b,edge.enabled=true,operator.enabled=false", "edge.enabled needs operator.enabled"),
    ] {
        let complaint = template(flags).unwrap_err();
        assert!(complaint.contains(wanted), "{complaint}");
    }
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn pod_security_stops_an_install_with_a_fix_that_works() {
    release::deploy_defaults();
    release::uninstall();
    let _namespace = Temporary::namespace("strict");
    run("kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted");
    let install = |values: &str| {
        let place = "nodewise charts/nodewise -n strict";
        attempt(&format!("helm install {place} --dry-run=server --set image.repository=a/b{values}"), "")
    };

    let complaint = install(",worker.enabled=false,power.kind=none,edge.enabled=true").unwrap_err();
    assert!(complaint.contains("would refuse the convertor's pods"), "{complaint}");
    let complaint = install("").unwrap_err();
    run(complaint.split_once("Allow them with: ").expect(&complaint).1.lines().next().unwrap());
    install("").unwrap();
}
