//! Completion, as kubectl and bash ask for it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_kubectl-nodewise");

fn output(command: &mut Command) -> String {
    let ended = command.env("KUBECONFIG", "/nonexistent").output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    String::from_utf8(ended.stdout).unwrap()
}

#[test]
fn under_the_name_of_kubectls_hook_it_answers_as_cobra_does() {
    let answer = output(Command::new(PROGRAM).arg0("/bin/kubectl_complete-nodewise").args(["doctor", "-o", "ya"]));
    assert_eq!(answer, "yaml\n:4\n");
}

#[test]
fn bash_completes_with_the_script() {
    let script = r#"PATH=$1; source <(kubectl-nodewise completion bash)
        COMP_WORDS=(kubectl-nodewise doc) COMP_CWORD=1
        _clap_complete_kubectl_nodewise kubectl-nodewise doc; echo "${COMPREPLY[@]}""#;
    let directory = Path::new(PROGRAM).parent().unwrap();
    assert_eq!(output(Command::new("bash").args(["-c", script, "bash"]).arg(directory)), "doctor\n");
}
