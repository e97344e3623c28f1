//! Python scripts, which take files and give one back. `leat_script.py` is the other side.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use leat_core::effect::Language;
use leat_core::{Value, map, print};
use tokio_util::sync::CancellationToken;

use crate::call::{Child, Job, Mode};
use crate::{Budget, CodeError, ErrorType, Ran, Sandbox, Tenant, fonts};

/// The longest name that common file systems take.
const MOST_NAME_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedBytes {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub struct Script {
    pub code: Arc<str>,
    pub inputs: Vec<NamedBytes>,
    /// The file to read back. Without one, a matplotlib figure comes back as [`Script::CHART`].
    pub output: Option<String>,
}

/// How a script ended. Its result is its last expression as text, or null.
pub struct Scripted {
    pub ran: Ran,
    pub file: Option<NamedBytes>,
}

impl Script {
    pub const CHART: &str = "chart.png";

    /// Refuses a name that is not that of a file directly in the script's folder.
    pub fn check_name(name: &str) -> Result<(), CodeError> {
        if matches!(name, "" | "." | "..")
            || name.len() > MOST_NAME_BYTES
            || name.contains(|c: char| matches!(c, '/' | '\\') || c.is_control())
        {
            let message = format!("`{}` cannot be a file's name", print::excerpt(name, 80));
            return Err(CodeError::new(ErrorType::ContractError, message)
                .hint("give a short name without a folder, such as `data.csv`"));
        }
        Ok(())
    }

    pub fn missing_output(name: &str) -> CodeError {
        CodeError::new(ErrorType::UserCodeError, format!("the code did not write the file `{name}`"))
            .hint("save it under exactly that name, in the current folder")
    }
}

impl Sandbox {
    /// Runs under the limits of the `main` form.
    pub async fn run_script(&self, script: Script, tenant: &Tenant) -> Scripted {
        let font_list = self.fonts.list(self).await;
        self.try_script(script, tenant, font_list)
            .await
            .unwrap_or_else(|error| Scripted { ran: error.into(), file: None })
    }

    pub(crate) async fn try_script(
        &self,
        script: Script,
        tenant: &Tenant,
        font_list: Option<Arc<NamedBytes>>,
    ) -> Result<Scripted, CodeError> {
        script.inputs.iter().map(|file| &file.name).chain(&script.output).try_for_each(|it| Script::check_name(it))?;
        let budget = crate::Budget::ceiling(&self.settings, true);
        let size: u64 = script.inputs.iter().map(|file| file.bytes.len() as u64).sum();
        if size > budget.max_disk_bytes {
            return Err(budget.exceeded("max_disk_bytes", format!("the input files hold {size} bytes")));
        }
        let options = map! { "chart_name" => script.output.is_none().then_some(Script::CHART) };
        let job = Job::new(Mode::Script, script.code.clone(), options.into(), budget);
        let work = |child, job, unwanted| run(script, font_list, child, job, unwanted);
        let mut scripted = self.with_child(Language::Python, tenant, job, work).await??;
        if let Ok(reply) = &mut scripted.ran.result {
            if says(reply, "used_fonts") {
                self.fonts.note_use();
            }
            *reply = reply.get("text").and_then(Value::as_str).into();
        }
        Ok(scripted)
    }
}

fn says(reply: &Value, flag: &str) -> bool {
    matches!(reply.get(flag), Some(Value::Bool(true)))
}

async fn run(
    script: Script,
    font_list: Option<Arc<NamedBytes>>,
    mut child: Child,
    job: Job,
    unwanted: CancellationToken,
) -> Result<Scripted, CodeError> {
    let folder = child.scratch().expect("Python has a folder").path().to_owned();
    let budget = job.budget;
    for NamedBytes { name, bytes } in script.inputs {
        fs::write(folder.join(name), bytes)?;
    }
    if let Some(list) = font_list {
        fonts::install(&list, &folder);
    }
    let mut ran = child.run(job, unwanted).await;
    let mut file = None;
    ran.result = ran.result.and_then(|reply| {
        let chart = says(&reply, "drew").then(|| Script::CHART.to_owned());
        file = script.output.or(chart).map(|name| read_back(&folder, name, budget)).transpose()?;
        Ok(reply)
    });
    Ok(Scripted { ran, file })
}

/// leat reads with its own rights, so it follows no link, and does not wait on a pipe.
fn read_back(folder: &Path, name: String, budget: Budget) -> Result<NamedBytes, CodeError> {
    let irregular = || {
        CodeError::new(ErrorType::UserCodeError, format!("`{name}` is not a regular file"))
            .hint("to return several files, put them in a zip archive")
    };
    let opened =
        fs::File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(folder.join(&name));
    let file = match opened {
        Ok(file) if file.metadata()?.is_file() => file,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Script::missing_output(&name)),
        Err(error) if error.raw_os_error() != Some(libc::ELOOP) => return Err(error.into()),
        _ => return Err(irregular()),
    };
    let mut bytes = Vec::new();
    if file.take(budget.max_disk_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > budget.max_disk_bytes {
        return Err(budget.exceeded("max_disk_bytes", format!("`{name}` is too large")));
    }
    Ok(NamedBytes { name, bytes })
}
