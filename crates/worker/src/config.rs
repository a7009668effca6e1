//! The settings, which follow the config file for as long as it is good.

use std::path::{Path, PathBuf};

use nodewise_description::settings::{Overrides, Settings};
use nodewise_runtime::config::{ConfigError, read_text_if_found};

pub struct LiveConfig {
    path: PathBuf,
    options: Option<String>,
    flags: Overrides,
    /// What `settings` came from. `None` if there has never been a good file.
    text: Option<String>,
    settings: Settings,
    /// A pipe gives its text only once.
    is_rereadable: bool,
}

impl LiveConfig {
    pub fn load(path: PathBuf, options: Option<&str>, flags: Overrides) -> Result<Self, ConfigError> {
        let text = read_text_if_found(&path)?;
        let settings = Settings::resolve(&path, text.as_deref().unwrap_or_default(), options, &flags)?;
        let is_rereadable = !path.as_os_str().is_empty() && (text.is_none() || path.is_file());
        Ok(Self { path, options: options.map(str::to_owned), flags, text, settings, is_rereadable })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The file to watch and to read again.
    pub fn path(&self) -> Option<&Path> {
        self.is_rereadable.then_some(&self.path)
    }

    pub fn announce(&self) {
        let path = self.path.display();
        if self.text.is_some() {
            tracing::info!(%path, "read the config file");
        } else {
            tracing::info!(%path, "there is no config file");
        }
        self.settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// Takes the file's present text, and says whether that is a change. After an error the settings are as they were.
    pub fn update(&mut self, text: Option<String>) -> Result<bool, String> {
        if text == self.text {
            return Ok(false);
        }
        let text = text.ok_or_else(|| format!("{} has vanished", self.path.display()))?;
        let settings = Settings::resolve(&self.path, &text, self.options.as_deref(), &self.flags);
        self.settings = settings.map_err(|error| error.to_string())?;
        self.text = Some(text);
        self.announce();
        Ok(true)
    }
}
