"""UpDn and CEDO's other baselines, for the planner."""

from pipeline.config.specs import Component, MethodSpec, NetworkSpec, Pretraining
from pipeline.methods import radiology
from pipeline.methods.cedo.spec import MHO
from pipeline.methods.radiology.settings import (
    BranchSettings,
    Debias,
    DebiasSettings,
    GlimpseSettings,
    Mevf,
    MevfPretraining,
    MevfSettings,
    MfbSettings,
    Mscd,
    MscdSettings,
    UpDnSettings,
)

MSCD = (
    Component("loss/mscd", lambda: radiology.MscdLoss, MscdSettings, answers=True),
    Component("update/mscd", lambda: radiology.MscdUpdate, MscdSettings),
)
DEBIASING = (
    Component(
        "loss/rubi",
        lambda: radiology.RubiLoss,
        DebiasSettings,
        used=lambda settings: settings.debias.method == "rubi",
        answers=True,
    ),
    Component(
        "loss/lpf",
        lambda: radiology.LpfLoss,
        DebiasSettings,
        used=lambda settings: settings.debias.method == "lpf",
        answers=True,
    ),
    Component(
        "loss/gge_iter",
        lambda: radiology.GgeLoss,
        DebiasSettings,
        used=lambda settings: settings.debias.method == "gge_iter",
        answers=True,
    ),
)
RECONSTRUCTION = Component(
    "loss/reconstruction", lambda: radiology.ReconstructionLoss, MevfSettings
)
BRANCHES = Pretraining(
    "pretraining/mevf",
    lambda: radiology.pretrain,
    MevfPretraining,
    steps=lambda settings: settings.mevf.denoising_steps + settings.mevf.maml_steps,
)

SPEC = MethodSpec(
    keys={"mevf": Mevf, "mscd": Mscd, "debias": Debias},
    networks=(
        NetworkSpec("updn", lambda: radiology.UpDn, UpDnSettings, attention=True, modalities=True),
        NetworkSpec(
            "updn_with_branch",
            lambda: radiology.UpDnWithBranch,
            BranchSettings,
            (*DEBIASING, MHO),
            attention=True,
        ),
        NetworkSpec(
            "mscd", lambda: radiology.Mscd, MscdSettings, MSCD, attention=True, wide_joint=False
        ),
        NetworkSpec("san", lambda: radiology.San, GlimpseSettings, attention=True),
        NetworkSpec("mfb", lambda: radiology.Mfb, MfbSettings, attention=True, wide_joint=False),
        NetworkSpec("ban", lambda: radiology.Ban, GlimpseSettings, attention=True),
        NetworkSpec(
            "mevf_san",
            lambda: radiology.MevfSan,
            MevfSettings,
            (RECONSTRUCTION,),
            BRANCHES,
            pixels=True,
        ),
        NetworkSpec(
            "mevf_ban",
            lambda: radiology.MevfBan,
            MevfSettings,
            (RECONSTRUCTION,),
            BRANCHES,
            pixels=True,
        ),
    ),
    components=(*MSCD, *DEBIASING, RECONSTRUCTION),
    switches=("debias.method",),
)
