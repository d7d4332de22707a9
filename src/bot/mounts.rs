//! What a job of unmerged code sees of the files. On Linux it gets a mount namespace of its own, in
//! which the bot's home and the user's credentials are hidden, and what merged code runs is read-only.

use std::collections::BTreeMap;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::names::checkout_around;
use super::unmerged::{Setup, hub_home, without_secrets};

/// Under the user's home folder. They are hidden even where a command names them, or a tool lies beside them.
const CREDENTIALS: &str = ".ssh .aws .azure .gnupg .kube .docker .netrc .git-credentials .config/gh .config/gcloud \
    .cargo/credentials .cargo/credentials.toml .local/share/keyrings";
/// In the current folder or above it, where the Actions runner keeps its own.
const CREDENTIALS_ABOVE: [&str; 3] = [".credentials", ".credentials_rsaparams", ".env"];

#[derive(PartialEq, Serialize, Deserialize)]
pub enum Access {
    /// That of the folder above. As a mount point it cannot be renamed, and replaced.
    Inherited,
    Writable,
    ReadOnly,
    Hidden,
    /// A file that shows this text in place of its own.
    Showing(String),
}

/// A folder comes before what it holds.
pub type Mounts = BTreeMap<PathBuf, Access>;

/// What the bot itself runs from.
pub struct Trusted<'a> {
    pub program: &'a Path,
    pub home: &'a Path,
    pub config: Option<&'a Path>,
    pub repo: Option<&'a str>,
}

pub fn plan(trusted: &Trusted<'_>, setup: &Setup, scratch: &Path) -> Mounts {
    let (here, user_home) = (Path::new("."), std::env::home_dir().unwrap_or_default());
    let variable = |name: &str| setup.variables.get(name).map_or("", String::as_str);
    let checkout =
        (trusted.repo).map(|repo| checkout_around(Path::new(repo)).unwrap_or_else(|| repo.into()));
    let texts = setup
        .config
        .values()
        .flat_map(|value| match value.as_array() {
            Some(items) => items.iter().collect(),
            None => vec![value],
        });
    let texts: Vec<&str> = texts.filter_map(toml::Value::as_str).collect();
    let in_commands: Vec<PathBuf> = (texts.iter().copied())
        .chain(setup.variables.values().map(String::as_str))
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || ":=;<>()".contains(c)))
        .map(|word| {
            word.replace(['"', '\'', '{', '}'], "")
                .replace("$PB_ROOT/", "./")
        })
        .filter(|word| word.starts_with('/') || word.starts_with("./"))
        .map(PathBuf::from)
        .collect();
    let inputs: Vec<PathBuf> = (texts.iter().map(PathBuf::from))
        .filter(|path| path.is_absolute())
        .chain(std::env::split_paths(variable("PATH")))
        .chain(in_commands.iter().filter(|path| is_a_script(path)).cloned())
        .chain([trusted.program.to_owned()])
        .chain(setup.models.clone())
        .chain(checkout.clone())
        .collect();
    let credentials: Vec<PathBuf> = (CREDENTIALS.split_whitespace())
        .map(|name| user_home.join(name))
        .chain(
            (hub_home().into_iter())
                .flat_map(|home| ["token", "stored_tokens"].map(|name| home.join(name))),
        )
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    let needed: Vec<PathBuf> = (inputs.iter().chain(&in_commands).map(PathBuf::as_path))
        .chain([here, scratch])
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| !credentials.iter().any(|secret| path.starts_with(secret)))
        .collect();

    let mut mounts = Mounts::new();
    let mut set = |path: &Path, access: Access| {
        let Ok(path) = path.canonicalize() else {
            return;
        };
        let is_own =
            (path.metadata()).is_ok_and(|file| file.uid() == rustix::process::geteuid().as_raw());
        let is_needed = needed.iter().any(|needed| needed.starts_with(&path));
        if access == Access::Hidden && is_own && !is_needed {
            mounts.insert(path, access);
        } else if rustix::fs::access(&path, rustix::fs::Access::WRITE_OK).is_ok() {
            let writes = access == Access::Writable;
            mounts.insert(path, if writes { access } else { Access::ReadOnly });
        }
    };
    for path in (inputs.iter().map(PathBuf::as_path)).chain(trusted.config) {
        set(path, Access::ReadOnly);
    }
    set(&user_home, Access::ReadOnly);
    // Commands may keep their own logs in `$PB_ROOT`.
    if checkout.is_none() || checkout != checkout_around(here) {
        set(here, Access::Writable);
    }
    let settings = (user_home.read_dir().into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path());
    let above = here.canonicalize().unwrap_or_default();
    let above =
        (above.ancestors()).flat_map(|folder| CREDENTIALS_ABOVE.map(|name| folder.join(name)));
    // Such as an agent's socket, a cloud key's file, or the files that steer a workflow's later steps.
    let in_withheld_variables = std::env::vars_os()
        .filter(|(name, _)| !setup.variables.contains_key(&*name.to_string_lossy()))
        .map(|(_, value)| PathBuf::from(value))
        .filter(|path| path.is_absolute() && is_data(path) && Some(&**path) != trusted.config)
        .filter(|path| !in_commands.contains(path));
    let hidden = (settings.chain(above).chain(in_withheld_variables))
        .chain(credentials.clone())
        .chain(
            ["XDG_RUNTIME_DIR", "RUNNER_TEMP"]
                .into_iter()
                .filter_map(std::env::var_os)
                .map(PathBuf::from),
        )
        .chain(
            trusted
                .config
                .filter(|_| setup.config_has_secrets)
                .map(Path::to_owned),
        )
        .chain([trusted.home.to_owned()]);
    hidden.for_each(|path| set(&path, Access::Hidden));
    set(scratch, Access::Writable);
    mounts.extend(checkout.and_then(|checkout| git_config(&checkout)));

    let folders: Vec<PathBuf> = (mounts.keys().flat_map(|path| path.ancestors()))
        .map(Path::to_owned)
        .collect();
    for folder in folders {
        mounts.entry(folder).or_insert(Access::Inherited);
    }
    mounts.remove(Path::new("/"));
    mounts
}

/// A checkout's config without its credentials, if it has any.
fn git_config(checkout: &Path) -> Option<(PathBuf, Access)> {
    let path = checkout.join(".git/config").canonicalize().ok()?;
    let text = std::fs::read_to_string(&path).ok()?;
    let lines = text.split_inclusive('\n');
    let kept = lines.filter(|line| !line.to_lowercase().contains("extraheader"));
    let shown: String = kept.map(without_secrets).collect();
    (shown != text).then_some((path, Access::Showing(shown)))
}

fn is_a_script(path: &Path) -> bool {
    let endings = ["sh", "py", "mk", "cmake"];
    let has_the_ending =
        (path.extension()).is_some_and(|own| endings.iter().any(|ending| own == *ending));
    (path.metadata())
        .is_ok_and(|file| file.is_file() && (has_the_ending || file.mode() & 0o111 != 0))
}

fn is_data(path: &Path) -> bool {
    (path.metadata())
        .is_ok_and(|file| file.file_type().is_socket() || file.is_file() && !is_a_script(path))
}

/// Moves this process, which must have one thread, into namespaces that show these mounts.
#[cfg(target_os = "linux")]
pub fn enter(mounts: &Mounts) -> std::io::Result<()> {
    use rustix::mount::{MountFlags, mount, mount_bind, mount_bind_recursive, mount_remount};

    let here = std::env::current_dir()?;
    unshare()?;
    // What a hidden folder holds is no longer there.
    for (path, access) in mounts.iter().filter(|(path, _)| path.exists()) {
        match access {
            Access::Hidden if path.is_dir() => {
                mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, None)?;
            }
            Access::Hidden => mount_bind("/dev/null", path)?,
            Access::Showing(text) => {
                let file = tempfile::NamedTempFile::new()?;
                std::fs::write(&file, text)?;
                mount_bind(file.path(), path)?;
            }
            Access::Inherited => mount_bind_recursive(path, path)?,
            Access::ReadOnly | Access::Writable => {
                mount_bind_recursive(path, path)?;
                let locked = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
                let held = rustix::fs::statvfs(path)?.f_flag.bits() as u32;
                let mut flags = MountFlags::from_bits_retain(held) & locked | MountFlags::BIND;
                flags.set(MountFlags::RDONLY, *access == Access::ReadOnly);
                mount_remount(path, flags, "")?;
            }
        }
    }
    // The kernel locks the mounts that a namespace inherits, so that not even root there can lift them.
    unshare()?;
    // The old current folder lies beneath the new mounts.
    std::env::set_current_dir(here)
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &Mounts) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// The user keeps their own ids, and can no longer read the memory of their processes outside.
#[cfg(target_os = "linux")]
fn unshare() -> std::io::Result<()> {
    use rustix::thread::UnshareFlags;

    let user = rustix::process::geteuid().as_raw();
    let group = rustix::process::getegid().as_raw();
    #[allow(
        deprecated,
        reason = "only unsharing the table of open files is unsafe"
    )]
    rustix::thread::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}
