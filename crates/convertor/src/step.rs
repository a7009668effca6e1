//! The steps of an order, after each of which a drill can pause the convertor.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Journal,
    InstallHub,
    StartHub,
    ArmTimer,
    RedirectKubelet,
    RestoreKubelet,
    RestartKubelet,
    Prove,
    DisarmTimer,
    Commit,
    StopHub,
    RemoveFiles,
}

impl Step {
    pub const CONVERT: &[Self] = &[
        Self::Journal,
        Self::InstallHub,
        Self::StartHub,
        Self::ArmTimer,
        Self::RedirectKubelet,
        Self::RestartKubelet,
        Self::Prove,
        Self::DisarmTimer,
        Self::Commit,
    ];
    pub const REVERT: &[Self] = &[
        Self::ArmTimer,
        Self::RestoreKubelet,
        Self::RestartKubelet,
        Self::Prove,
        Self::DisarmTimer,
        Self::StopHub,
        Self::RemoveFiles,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Journal => "journal",
            Self::InstallHub => "install-hub",
            Self::StartHub => "start-hub",
            Self::ArmTimer => "arm-timer",
            Self::RedirectKubelet => "redirect-kubelet",
            Self::RestoreKubelet => "restore-kubelet",
            Self::RestartKubelet => "restart-kubelet",
            Self::Prove => "prove",
            Self::DisarmTimer => "disarm-timer",
            Self::Commit => "commit",
            Self::StopHub => "stop-hub",
            Self::RemoveFiles => "remove-files",
        }
    }
}
