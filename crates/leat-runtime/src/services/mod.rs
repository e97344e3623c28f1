//! The clients that live as long as the process. A reload replaces only one whose settings have changed.

mod stores;

use std::sync::{Arc, OnceLock};

use etcetera::BaseStrategy;
use leat_documents::{Ocr, Reader};
use leat_knowledge::Knowledge;
use leat_model::{Models, Routes};
use leat_net::Net;
use leat_project::{Problem, Project};
use leat_sandbox::Sandbox;
use leat_settings::{CERTIFICATE_VARIABLES, PROXY_VARIABLES};
use leat_tools::Mcp;

pub use self::stores::{History, Stores, try_writing};
use crate::secrets::Secrets;

const DEFAULT_OCR_PAGES: usize = 100;

/// Each connects or starts when it is first used.
pub struct Services {
    pub stores: Arc<Stores>,
    pub secrets: Arc<Secrets>,
    pub net: Arc<Net>,
    pub models: Arc<Models>,
    pub sandbox: Arc<Sandbox>,
    pub documents: Arc<Reader>,
    pub mcp: Mcp,
    knowledge: Arc<OnceLock<Knowledge>>,
}

impl Services {
    pub fn new(project: &Project, stores: Stores) -> Services {
        let net = Arc::new(net(project));
        let models = Arc::new(models(project, &net));
        let services = Services {
            secrets: Arc::new(Secrets::new(stores.files.local_url())),
            sandbox: Arc::new(sandbox(project, &stores)),
            documents: Arc::new(reader(project, &models)),
            models,
            mcp: mcp(project, &net),
            knowledge: Arc::default(),
            stores: Arc::new(stores),
            net,
        };
        services.learn_secrets(project)
    }

    /// These services, which were made for the project `before`, as the project `now` needs them.
    pub fn updated(&self, before: &Project, now: &Project) -> Services {
        let old = &before.settings;
        let new = &now.settings;
        let same_net =
            old.limits.response_bytes == new.limits.response_bytes && network_settings(before) == network_settings(now);
        let net = if same_net { self.net.clone() } else { Arc::new(net(now)) };
        let same_models = same_net && old.limits == new.limits && self.models.routes == routes(now);
        let models = if same_models { self.models.clone() } else { Arc::new(models(now, &net)) };
        let same_reader = same_models && old.documents == new.documents && old.code.confine == new.code.confine;
        let same_knowledge = same_reader && old.knowledge == new.knowledge && old.reranker == new.reranker;
        let services = Services {
            stores: self.stores.clone(),
            secrets: self.secrets.clone(),
            sandbox: if old.code == new.code { self.sandbox.clone() } else { Arc::new(sandbox(now, &self.stores)) },
            documents: if same_reader { self.documents.clone() } else { Arc::new(reader(now, &models)) },
            models,
            mcp: mcp(now, &net).keeping(&self.mcp),
            knowledge: if same_knowledge { self.knowledge.clone() } else { Arc::default() },
            net,
        };
        services.learn_secrets(now)
    }

    fn learn_secrets(self, project: &Project) -> Services {
        let secrets: Vec<_> = project.secrets.as_ref().clone().into_iter().chain(self.mcp.secrets()).collect();
        self.secrets.learn(&secrets);
        self
    }

    /// It opens the store.
    pub fn knowledge(&self, project: &Project) -> Result<&Knowledge, Problem> {
        let store = self.stores.persistent()?.store();
        Ok(self.knowledge.get_or_init(|| {
            let settings = &project.settings;
            let reranker = settings.reranker.clone();
            let bases = settings.knowledge.clone();
            let root = project.root.clone();
            let limits = settings.limits.clone();
            Knowledge::new(store, self.models.clone(), self.documents.clone(), root, bases, reranker, limits)
        }))
    }
}

fn allowed_hosts(project: &Project) -> Vec<String> {
    match project.variables.get("LEAT_ALLOW_HOSTS") {
        Some(hosts) => hosts.split(',').map(str::to_owned).collect(),
        None => project.settings.allow_hosts.clone(),
    }
}

fn network_settings(project: &Project) -> (Vec<String>, Vec<(&String, &String)>) {
    let is_about_network =
        |name: &str| PROXY_VARIABLES.iter().chain(&CERTIFICATE_VARIABLES).any(|known| known.eq_ignore_ascii_case(name));
    (allowed_hosts(project), project.variables.iter().filter(|(name, _)| is_about_network(name)).collect())
}

fn net(project: &Project) -> Net {
    Net::new(allowed_hosts(project), project.settings.limits.response_bytes).with_variables(&project.variables)
}

fn routes(project: &Project) -> Routes {
    let settings = &project.settings;
    Routes {
        forced: project.forced_model.clone(),
        default: settings.model.clone().map(|model| model.0),
        remap: settings.remap.iter().map(|(pattern, model)| (pattern.clone(), model.0.clone())).collect(),
        providers: settings.providers.clone(),
        prices: settings.prices.clone(),
        variables: project.variables.clone(),
    }
}

fn models(project: &Project, net: &Arc<Net>) -> Models {
    let cache = etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("leat/models"));
    Models::new(routes(project), net.clone(), project.settings.limits.clone(), project.root.clone(), cache)
}

fn sandbox(project: &Project, stores: &Stores) -> Sandbox {
    let hidden = stores.home.iter().chain([&project.root]).cloned().collect();
    Sandbox::new(project.settings.code.clone(), project.root.clone(), hidden)
}

fn reader(project: &Project, models: &Arc<Models>) -> Reader {
    let settings = &project.settings;
    let max_pages = settings.documents.ocr_pages.unwrap_or(DEFAULT_OCR_PAGES);
    let ocr =
        settings.documents.ocr_model.clone().map(|model| Ocr { models: models.clone(), model: model.0, max_pages });
    Reader::new(&settings.limits, settings.code.confine).with_ocr(ocr)
}

fn mcp(project: &Project, net: &Arc<Net>) -> Mcp {
    Mcp::new(project.settings.mcp.clone(), project.root.clone(), project.variables.clone(), net.clone())
}
