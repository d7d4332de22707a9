//! Commands inside a Docker image, on the host's network and with its paths.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rustix::process::{Resource, getegid, geteuid, getrlimit};

use crate::error::{Error, Result};
use crate::log::printable;
use crate::{Context, Supervisor};

const QUICK: Duration = Duration::from_secs(60);
const PULL: Duration = Duration::from_secs(4 * 3600);
/// The image's own `PATH` is known only inside.
/// `.overlay` holds the packages of a mix, where the build has no environment of its own.
const ENTRY: &str = r#"PATH=$PB_PATH$PATH; [ ! -d "$PB_DIR/.overlay" ] || export PYTHONPATH="$PB_DIR/.overlay${PYTHONPATH:+:$PYTHONPATH}"; exec "$@""#;
const NO_SUCH_IMAGE: [&str; 4] = [
    "manifest unknown",
    "manifest for",
    "no matching manifest",
    ": not found",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Container {
    /// A digest, so that a tag which moves changes nothing.
    pub image: String,
    pub gpus: Vec<String>,
    /// Seen at the same paths inside. The command's own directory always is.
    pub mounts: Vec<PathBuf>,
    /// Inherited variables to hand in. Those that the context sets always are.
    pub variables: Vec<String>,
}

impl Container {
    /// Variables are named and not spelled out, so that no process list shows their values.
    pub(crate) fn wrap(&self, name: &str, context: &Context, argv: &[OsString]) -> Vec<OsString> {
        let fixed = "docker run --rm --init --pull never --network host --ipc host --label perfbisect --entrypoint /bin/sh --name";
        let mut words: Vec<OsString> = fixed.split(' ').chain([name]).map(OsString::from).collect();
        words.extend(["--workdir".into(), context.dir().into()]);
        // NCCL over RDMA pins memory. A daemon may refuse a higher limit than the machine gives its users.
        if getrlimit(Resource::Memlock).maximum.is_none() {
            words.extend(["--ulimit".into(), "memlock=-1".into()]);
        }
        if !self.gpus.is_empty() {
            words.extend([
                "--gpus".into(),
                format!("\"device={}\"", self.gpus.join(",")).into(),
            ]);
        }
        let mounts: std::collections::BTreeSet<_> = self
            .mounts
            .iter()
            .map(PathBuf::as_path)
            .chain([context.dir()])
            .collect();
        for path in mounts
            .into_iter()
            .filter(|path| path.exists() && path.parent().is_some())
        {
            let quoted = path.display().to_string().replace('"', "\"\"");
            words.extend([
                "--mount".into(),
                format!("type=bind,\"source={quoted}\",\"target={quoted}\"").into(),
            ]);
        }
        // Inside, the devices that were handed in are numbered from 0.
        let names = self
            .variables
            .iter()
            .map(String::as_str)
            .chain(context.names())
            .filter(|name| *name != "CUDA_VISIBLE_DEVICES");
        words.extend(names.flat_map(|name| ["--env".into(), name.into()]));
        // In the user's own group, the image's root writes files that the user can change and remove.
        let user = (!geteuid().is_root())
            .then(|| user_of(&self.image))
            .flatten();
        let umask = if user.is_some() { "002" } else { "022" };
        words.extend(user.map(|user| format!("--user={user}:{}", getegid().as_raw()).into()));
        let entry = format!("umask {umask}; {ENTRY}");
        words.extend([&self.image, "-c", &entry, "sh"].map(OsString::from));
        words.extend(argv.iter().cloned());
        words
    }
}

/// Whom the image runs as, without a group. Nothing if Docker fails, as `docker run` then will.
fn user_of(image: &str) -> Option<String> {
    let inspected = Command::new("docker")
        .args(["image", "inspect", image])
        .output();
    let facts: serde_json::Value = serde_json::from_slice(&inspected.ok()?.stdout).ok()?;
    let user = facts.get(0)?["Config"]["User"].as_str().unwrap_or_default();
    let name = user.split(':').next().filter(|name| !name.is_empty());
    Some(name.unwrap_or("0").to_owned())
}

/// Ending the `docker` client does not always end its container.
pub(crate) fn remove(name: &str) {
    let mut command = Command::new("docker");
    drop(
        command
            .args(["rm", "--force", name])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status(),
    );
}

pub fn check_docker(supervisor: &Supervisor, stop: &AtomicBool) -> Result<()> {
    supervisor
        .require(
            &["docker", "version", "--format", "{{.Server.Version}}"],
            None,
            QUICK,
            stop,
        )
        .map(drop)
}

/// An image that is on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub digest: String,
    /// The commit that its labels name.
    pub revision: Option<String>,
    pub cuda_major: Option<u32>,
}

/// Pulls the image unless it is here already. The inner error says that the registry has no such tag.
pub fn pin_image(
    supervisor: &Supervisor,
    reference: &str,
    stop: &AtomicBool,
) -> Result<std::result::Result<Image, String>> {
    if reference.starts_with('-') {
        return Err(Error::input(
            format!("`{}` is no image", printable(reference)),
            "Write it as REPOSITORY:TAG.",
        ));
    }
    let inspect = || {
        let finished = supervisor.require(
            &["docker", "image", "inspect", reference],
            None,
            QUICK,
            stop,
        )?;
        let facts: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap_or_default();
        let (digest, config) = (facts[0]["Id"].as_str(), &facts[0]["Config"]);
        let cuda = config["Env"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|entry| entry.as_str()?.strip_prefix("CUDA_VERSION="));
        Ok(Image {
            digest: digest
                .ok_or_else(|| {
                    Error::machine(
                        format!("Docker gives {} no digest", printable(reference)),
                        "Check that `docker image inspect` works.",
                    )
                })?
                .to_owned(),
            revision: config["Labels"]["org.opencontainers.image.revision"]
                .as_str()
                .map(str::to_owned),
            cuda_major: cuda.and_then(|version| version.split('.').next()?.parse().ok()),
        })
    };
    if let Ok(image) = inspect() {
        return Ok(Ok(image));
    }
    match supervisor.require(&["docker", "pull", "--quiet", reference], None, PULL, stop) {
        Ok(_) => inspect().map(Ok),
        Err(error)
            if NO_SUCH_IMAGE
                .iter()
                .any(|sign| error.message.contains(sign)) =>
        {
            Ok(Err(format!(
                "the registry has no image {}",
                printable(reference)
            )))
        }
        Err(error) => Err(error),
    }
}
