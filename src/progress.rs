//! What is happening now, on stderr: a live status on a terminal, plain lines anywhere else.

use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::console;
use crate::report::words::plain;

#[derive(Default)]
pub struct Progress {
    /// Drawn only once there is something to wait for, and only on a terminal.
    live: OnceLock<Option<ProgressBar>>,
}

impl Progress {
    fn live(&self) -> Option<&ProgressBar> {
        let draw = || {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}\n  {prefix}")
                .expect("the template is fixed");
            let bar = ProgressBar::new_spinner().with_style(style);
            // Seldom, because the load generator shares the machine.
            bar.enable_steady_tick(Duration::from_millis(250));
            bar
        };
        self.live
            .get_or_init(|| console::can_redraw().then(draw))
            .as_ref()
    }

    /// A line that stays.
    pub fn say(&self, line: &str) {
        let write = || console::say(&shown(line));
        match self.live.get() {
            Some(Some(bar)) => bar.suspend(write),
            _ => write(),
        }
    }

    /// The present activity, which only a terminal shows.
    pub fn doing(&self, activity: &str) {
        if let Some(bar) = self.live() {
            bar.set_message(shown(activity));
        }
    }

    /// An activity that may take long enough for a log's reader to wonder about it.
    pub fn starting(&self, activity: &str) {
        match self.live() {
            Some(_) => self.doing(activity),
            None => self.say(activity),
        }
    }

    /// Where the whole job stands. Without a terminal it is returned, to go on the next line that stays.
    pub fn standing(&self, standing: &str) -> Option<String> {
        let Some(bar) = self.live() else {
            return Some(standing.to_owned());
        };
        bar.set_prefix(shown(standing));
        None
    }
}

/// The live status draws itself, past the console.
fn shown(text: &str) -> String {
    plain(&secrets::mask(text))
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Some(bar)) = self.live.get() {
            bar.finish_and_clear();
        }
    }
}
