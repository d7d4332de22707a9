//! Where one version would come from, under the run's method.

use engine::{Claim, Order, Version, Wheel};

use super::{Supply, way_of};
use crate::cli::options::Method;
use crate::error::Result;
use crate::signals;

/// How far back a wheel is looked for whose binaries fit a checkout.
const NEAREST_WHEELS: usize = 30;

impl Supply {
    /// A release's tag is often on a branch that has no wheels by commit. The index knows it by its number.
    pub(super) fn wheel(&self, version: &Version, variant: &str) -> Result<Option<Wheel>> {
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
        let version = self.project.engine_at(version);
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
                    (None, Some(number)) => Ok(of_no_variant(order(
                        "the release on PyPI".to_owned(),
                        &format!("{package}=={number}"),
                        date,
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
                    || self.patches_native_code()
                    || self.moves_native_code()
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

    /// Precompiled binaries would hold the pin's own commit, whichever is asked for.
    fn moves_native_code(&self) -> bool {
        let pin = self
            .project
            .held
            .as_ref()
            .and_then(|held| held.pin.as_ref());
        pin.is_some_and(|pin| pin.paths.iter().any(|path| !path.contains("requirements")))
    }

    fn patches_native_code(&self) -> bool {
        let lines = self
            .recipe
            .patches
            .iter()
            .flat_map(|(_, text)| text.lines());
        let mut paths = lines
            .filter(|line| {
                ["diff --git ", "--- ", "+++ "]
                    .iter()
                    .any(|header| line.starts_with(header))
            })
            .flat_map(str::split_whitespace)
            .filter_map(|word| Some(word.split_once('/')?.1));
        paths.any(|path| {
            self.way
                .native
                .iter()
                .any(|native| std::path::Path::new(path).starts_with(native))
        })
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
