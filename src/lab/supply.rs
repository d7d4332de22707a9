//! How each version is obtained: by the user's command, or by the cheapest of a preset's ways.
//!
//! One run keeps to one method and one variant, so that neither can pass for a change in the engine.

use std::collections::BTreeMap;

use engine::{
    Build, BuildOptions, BuildState, Builder, Claim, Container, Device, Failure, FailureKind,
    Order, Preset, Recipe, Script, Supervisor, Version, Way, Wheel, WheelIndex,
};

use super::project::Project;
use crate::cli::options::{EngineOptions, Method};
use crate::error::{Error, Result};
use crate::signals;

/// How far back a wheel is looked for whose binaries fit a checkout.
const NEAREST_WHEELS: usize = 30;

pub struct Supply {
    pub project: Project,
    /// Never `Auto`.
    pub method: Method,
    pub variant: String,
    /// The preset's figures for this method.
    pub way: Way,
    pub notes: Vec<String>,
    wheels: Option<WheelIndex>,
    recipe: Recipe,
    options: BuildOptions,
    builder: Builder,
    container: Container,
    supervisor: Supervisor,
}

/// What a supply is chosen from.
pub struct Request<'a> {
    pub project: Project,
    pub options: &'a EngineOptions,
    /// Oldest first. The ends must be had; the middle only helps to choose a variant.
    pub versions: &'a [Version],
    pub devices: &'a [Device],
    pub build_options: BuildOptions,
    /// All but its image.
    pub container: Container,
    pub may_download: bool,
}

/// What the machine's own driver would build for.
pub fn native_variant(devices: &[Device]) -> String {
    devices
        .first()
        .and_then(|device| device.cuda)
        .map_or("cpu".to_owned(), |(major, minor)| {
            format!("cu{major}{minor}")
        })
}

fn way_of(preset: Option<&Preset>, method: Method) -> Option<&Way> {
    match method {
        Method::Wheel => preset?.wheel.as_ref(),
        Method::Release => preset?.release.as_ref(),
        Method::Source | Method::Auto => preset?.source.as_ref(),
        Method::Image => None,
    }
}

impl Supply {
    pub fn choose(supervisor: &Supervisor, request: Request<'_>) -> Result<Self> {
        let Request {
            project,
            options,
            build_options,
            ..
        } = &request;
        let preset = project.preset.as_deref().filter(|_| !project.unversioned);
        let is_git = project.history.default_ends().is_none();
        let uses_wheels = is_git && (options.build.is_none() || project.method == Method::Wheel);
        let index = |way: &Way| WheelIndex::new(way, preset.map_or("", |preset| &preset.package));
        let mut supply = Self {
            project: project.clone(),
            method: project.method,
            variant: options
                .variant
                .clone()
                .unwrap_or_else(|| native_variant(request.devices)),
            way: Way::default(),
            notes: Vec::new(),
            wheels: way_of(preset, Method::Wheel)
                .filter(|_| uses_wheels)
                .map(index)
                .transpose()?,
            recipe: Recipe::default(),
            options: build_options.clone(),
            builder: Builder::new(supervisor, Recipe::default(), build_options.clone()),
            container: request.container.clone(),
            supervisor: supervisor.clone(),
        };
        let image = supply.fixed_image(&request)?;
        supply.settle_method(&request, image.as_ref().and_then(|image| image.cuda_major))?;
        supply.way = way_of(preset, supply.method).cloned().unwrap_or_default();
        supply.recipe = supply.recipe(preset, &request, image)?;
        supply.builder = Builder::new(supervisor, supply.recipe.clone(), build_options.clone());
        Ok(supply)
    }

    fn fixed_image(&self, request: &Request<'_>) -> Result<Option<engine::Image>> {
        if request.options.image.is_some() || self.method == Method::Image {
            engine::check_docker(&self.supervisor, signals::stop_flag())?;
        }
        let Some(image) = request
            .options
            .image
            .as_ref()
            .filter(|_| self.method != Method::Image)
        else {
            return Ok(None);
        };
        if !request.may_download {
            return Ok(Some(engine::Image {
                digest: image.clone(),
                ..Default::default()
            }));
        }
        Ok(Some(
            self.pin(image)?
                .map_err(|lack| Error::usage(lack, "correct --image"))?,
        ))
    }

    /// A wheel must suit the driver and, inside an image, that image's own CUDA.
    fn settle_method(&mut self, request: &Request<'_>, image_cuda: Option<u32>) -> Result<()> {
        let (options, versions) = (request.options, request.versions);
        let cuda = request.devices.first().and_then(|device| device.cuda);
        if let Some((major, minor)) =
            cuda.filter(|_| self.variant != "cpu" && !engine::variant_suits(&self.variant, cuda))
        {
            return Err(Error::usage(
                format!(
                    "the driver supports CUDA {major}.{minor}, which cannot run variant {}",
                    self.variant
                ),
                "choose an older --variant, or upgrade the driver",
            ));
        }
        let offered = way_of(self.project.preset.as_deref(), Method::Wheel)
            .filter(|_| self.wheels.is_some())
            .map(|way| way.variants.clone())
            .unwrap_or_default();
        let suitable: Vec<String> = options.variant.clone().map_or_else(
            || {
                offered
                    .into_iter()
                    .filter(|variant| {
                        engine::variant_suits(variant, cuda)
                            && image_cuda
                                .is_none_or(|major| variant.starts_with(&format!("cu{major}")))
                    })
                    .collect()
            },
            |variant| vec![variant],
        );
        let ends: Vec<&Version> = versions
            .first()
            .into_iter()
            .chain(versions.last())
            .collect();
        let mut most = None;
        for variant in suitable.into_iter().filter(|_| self.wheels.is_some()) {
            let mut score = 0;
            for version in ends.iter().copied().chain(versions.get(versions.len() / 2)) {
                score += self
                    .wheel(version, &variant)?
                    .map_or(0, |wheel| 1 + usize::from(wheel.of_the_variant));
            }
            if Some(score) > most {
                (most, self.variant) = (Some(score), variant);
            }
        }
        if self.method == Method::Wheel && most.is_none() {
            return Err(Error::usage(
                "there are no prebuilt packages of this history for this machine",
                "use --from source, or name an --engine and a --variant that have some",
            ));
        }
        if self.method == Method::Auto && most.is_some() && options.apply.is_empty() {
            self.method = Method::Wheel;
            for end in ends {
                if let Err(lack) = self.order(end)? {
                    self.notes.push(format!(
                        "Every version is built from source, since for {} {lack}.",
                        end.short
                    ));
                    self.method = Method::Source;
                    break;
                }
            }
        }
        if self.method == Method::Auto {
            self.method = Method::Source;
        }
        Ok(())
    }

    fn recipe(
        &self,
        preset: Option<&Preset>,
        request: &Request<'_>,
        image: Option<engine::Image>,
    ) -> Result<Recipe> {
        let (options, root) = (request.options, &request.build_options.root);
        let has_checkout =
            self.method == Method::Source && self.project.history.default_ends().is_none();
        if !options.apply.is_empty() && !has_checkout {
            return Err(Error::usage(
                "--apply patches a checkout, and these versions have none",
                "use a repository, with --from source",
            ));
        }
        if options.image.is_some() && self.method == Method::Release {
            return Err(Error::usage(
                "--image holds wheels or checkouts, not releases",
                "drop --image, or use --from wheel or --from source",
            ));
        }
        let container = image.map(|image| Container {
            image: image.digest,
            ..self.container.clone()
        });
        let needs = self
            .way
            .needs
            .iter()
            .filter(|_| container.is_none() && options.build.is_none());
        if let Some(program) = needs
            .into_iter()
            .find(|program| engine::find_program(program).is_none())
        {
            return Err(Error::machine(
                format!("`{program}` is not installed, and the preset's build needs it"),
                "install it, or give --build a command of your own",
            ));
        }
        if let Some(check) = self
            .way
            .check
            .as_deref()
            .filter(|_| container.is_none() && options.build.is_none())
        {
            self.supervisor
                .check_tools(check, &self.variant, signals::stop_flag())?;
        }
        let command = options
            .build
            .as_ref()
            .or(self.way.build.as_ref())
            .map(|text| Script::new("--build", text))
            .transpose()?;
        let mut env = BTreeMap::new();
        // Only a build that reads the model is made again for another one.
        if command
            .as_ref()
            .is_some_and(|build| super::commands::mentions(build, root, "PB_MODEL"))
        {
            env.insert(
                "PB_MODEL".to_owned(),
                options.model.clone().unwrap_or_default(),
            );
        }
        if preset.is_some() {
            env.extend([
                ("PB_VARIANT".to_owned(), self.variant.clone()),
                (
                    "PB_INDEX".to_owned(),
                    engine::without_credentials(&self.way.index),
                ),
            ]);
        }
        Ok(Recipe {
            command,
            env,
            without_checkout: self.method != Method::Source,
            patches: options
                .apply
                .iter()
                .map(|path| patch(&root.join(path)))
                .collect::<Result<_>>()?,
            files: preset
                .map(|preset| preset.files.clone())
                .unwrap_or_default(),
            packages: preset
                .and_then(|preset| preset.packages.as_deref())
                .map(|text| Script::new("the preset's `packages`", text))
                .transpose()?,
            path: preset.map(|preset| preset.path.clone()).unwrap_or_default(),
            container,
        })
    }

    /// A release's tag is often on a branch that has no wheels by commit. The index knows it by its number.
    fn wheel(&self, version: &Version, variant: &str) -> Result<Option<Wheel>> {
        let Some(wheels) = &self.wheels else {
            return Ok(None);
        };
        let tags = self.project.history.tags(version);
        for key in [version.id.as_str()]
            .into_iter()
            .chain(tags.iter().filter_map(|tag| release_number(tag)))
        {
            if let Some(wheel) = wheels.find(key, tags, variant, signals::stop_flag())? {
                return Ok(Some(wheel));
            }
        }
        Ok(None)
    }

    /// How this version would be obtained, found without a download. The inner error says what it lacks.
    pub fn order(&self, version: &Version) -> Result<Result<Order, String>> {
        let (preset, history) = (self.project.preset.as_deref(), &self.project.history);
        let package = preset
            .map(|preset| preset.package.clone())
            .unwrap_or_default();
        let order = |how: String, source: &str, date: Option<&String>, claim| {
            let date = date
                .cloned()
                .unwrap_or_else(|| format!("{:.0}", jiff::Timestamp::now()));
            Order {
                env: [
                    ("PB_PACKAGE".to_owned(), source.to_owned()),
                    ("PB_DATE".to_owned(), date),
                ]
                .into(),
                how,
                claim,
            }
        };
        let of_no_variant = |mut order: Order| {
            order.env.insert("PB_VARIANT".to_owned(), String::new());
            order
        };
        let date = version.date.as_ref();
        Ok(match self.method {
            Method::Image => Ok(order("image".to_owned(), "", date, None)),
            Method::Release => {
                let found = self.project.releases.iter().find(|release| {
                    engine::release_of(&release.version) == engine::release_of(&version.id)
                });
                found
                    .ok_or(format!(
                        "no such release of {package} is published for this machine"
                    ))
                    .map(|release| {
                        let claim = Claim {
                            package,
                            commit: None,
                            releases: vec![release.version.clone()],
                        };
                        let mut order = order(
                            "release".to_owned(),
                            &release.requirement,
                            release.resolve_as_of.as_ref(),
                            Some(claim),
                        );
                        order
                            .env
                            .insert("PB_RELEASE".to_owned(), release.version.clone());
                        order
                    })
            }
            Method::Wheel => {
                let tags = history.tags(version);
                let claim = Some(Claim {
                    package: package.clone(),
                    commit: Some(version.id.clone()),
                    releases: tags.to_vec(),
                });
                let is_on_pypi = |number: &&str| {
                    way_of(preset, Method::Wheel)
                        .is_some_and(|way| way.release_suits(number, &self.variant))
                };
                match (
                    self.wheel(version, &self.variant)?,
                    tags.iter()
                        .find_map(|tag| release_number(tag))
                        .filter(is_on_pypi),
                ) {
                    (
                        Some(Wheel {
                            url,
                            of_the_variant: true,
                        }),
                        _,
                    ) => Ok(order(
                        format!("prebuilt for {}", self.variant),
                        &url,
                        date,
                        claim,
                    )),
                    (Some(Wheel { url, .. }), _) => Ok(of_no_variant(order(
                        "prebuilt for the default CUDA of its day".to_owned(),
                        &url,
                        date,
                        claim,
                    ))),
                    // The release is uploaded some time after its commit.
                    (None, Some(number)) => Ok(of_no_variant(order(
                        "the release on PyPI, with today's dependencies".to_owned(),
                        &format!("{package}=={number}"),
                        None,
                        claim,
                    ))),
                    (None, None) => Err(format!(
                        "nothing prebuilt is published for {}",
                        self.variant
                    )),
                }
            }
            Method::Source | Method::Auto => {
                let most = if self.way.native.is_empty()
                    || self.wheels.is_none()
                    || !self.recipe.patches.is_empty()
                {
                    0
                } else {
                    NEAREST_WHEELS
                };
                for alike in history.sharing(&self.way.native, version, most) {
                    if let Some(wheel) = self.wheel(&alike, &self.variant)? {
                        return Ok(Ok(order(
                            "source with precompiled binaries".to_owned(),
                            &wheel.url,
                            date,
                            None,
                        )));
                    }
                }
                Ok(order("source".to_owned(), "", date, None))
            }
        })
    }

    /// A bare tag belongs to `--image`, or to the preset's image.
    pub fn reference(&self, tag: &str, given: Option<&str>) -> String {
        let is_repository =
            |image: &&str| !image.rsplit('/').next().unwrap_or_default().contains(':');
        match given.filter(is_repository).or(self
            .project
            .preset
            .as_ref()
            .and_then(|preset| preset.image.as_deref()))
        {
            Some(repository) if !tag.contains([':', '/']) => format!("{repository}:{tag}"),
            // Enroot, and so InferenceX, writes a registry's end as `#`.
            _ => tag.replacen('#', "/", 1),
        }
    }

    pub fn pin(&self, image: &str) -> Result<Result<engine::Image, String>> {
        Ok(engine::pin_image(
            &self.supervisor,
            image,
            signals::stop_flag(),
        )?)
    }

    /// For an image, `pinned` is the digest that this run gave `tag` before. The digest comes back with the build.
    pub fn obtain(
        &self,
        version: &Version,
        tag: &str,
        pinned: Option<&str>,
    ) -> Result<(Result<Build, Failure>, Option<String>)> {
        let obtain = |builder: &Builder| {
            builder.obtain_by(
                &self.project.history,
                version,
                || self.order(version).map_err(Error::into_engine),
                signals::stop_flag(),
            )
        };
        if self.method != Method::Image {
            return Ok((obtain(&self.builder)?, None));
        }
        let digest = match self.pin(tag)? {
            Ok(now) => match pinned.filter(|pinned| *pinned != now.digest) {
                None => now.digest,
                Some(pinned) if self.pin(pinned).is_ok_and(|image| image.is_ok()) => {
                    pinned.to_owned()
                }
                Some(_) => {
                    return Err(Error::usage(
                        format!("{tag} has moved, and the image that this run began with is gone"),
                        "start again with --fresh",
                    ));
                }
            },
            Err(reason) => {
                return Ok((
                    Err(Failure {
                        kind: FailureKind::Unavailable,
                        reason,
                        log: Default::default(),
                        seconds: 0.0,
                        remembered: false,
                    }),
                    None,
                ));
            }
        };
        let recipe = Recipe {
            container: Some(Container {
                image: digest.clone(),
                ..self.container.clone()
            }),
            ..self.recipe.clone()
        };
        Ok((
            obtain(&Builder::new(
                &self.supervisor,
                recipe,
                self.options.clone(),
            ))?,
            Some(digest),
        ))
    }

    pub fn command(&self) -> Option<&Script> {
        self.recipe.command.as_ref()
    }

    pub fn in_a_container(&self) -> bool {
        self.method == Method::Image || self.recipe.container.is_some()
    }

    pub fn recipe_key(&self) -> &str {
        self.builder.recipe_key()
    }

    pub fn state(&self, version: &Version) -> BuildState {
        self.builder.state(&self.project.history, version)
    }

    pub fn forget_failure(&self, version: &Version) -> Result<()> {
        Ok(self
            .builder
            .forget_failure(&self.project.history, version)?)
    }
}

fn release_number(tag: &str) -> Option<&str> {
    tag.strip_prefix('v').filter(|number| {
        number.starts_with(|c: char| c.is_ascii_digit())
            && number
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '.')
    })
}

fn patch(path: &std::path::Path) -> Result<(String, String)> {
    let text = crate::cli::config::read_text(path, 64 << 20, crate::error::Kind::Usage)?;
    if !text
        .lines()
        .any(|line| line.starts_with("+++ ") || line.starts_with("diff --git "))
    {
        return Err(Error::usage(
            format!("{} is no patch", path.display()),
            "make one with `git format-patch -1 COMMIT` or `git diff`",
        ));
    }
    // A patch to a CRLF file has CRLF in its hunks only. If its headers have it too, an editor put it there.
    let is_converted = text
        .split_inclusive('\n')
        .next()
        .is_some_and(|header| header.ends_with("\r\n"));
    let text = if is_converted {
        text.replace("\r\n", "\n")
    } else {
        text
    };
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok((
        name,
        if text.ends_with('\n') {
            text
        } else {
            text + "\n"
        },
    ))
}
