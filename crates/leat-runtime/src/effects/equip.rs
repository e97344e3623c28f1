//! What an agent's tools, skills and bases stand for.

use leat_core::Name;
use leat_core::agent::{Base, Equipment};
use leat_core::effect::{EquipRequest, Failure};
use leat_core::tool::{Catalog, Lookup, ToolSpec, is_remote};

use super::tool;
use crate::runtime::Runtime;

/// Unless its base says otherwise, the score below which an agent takes a passage to be beside the point.
const RELEVANCE_FLOOR: f64 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// No MCP server is asked, or has to be set up, and its tools take any inputs.
    Files,
    Servers,
}

pub async fn equip(runtime: &Runtime, request: &EquipRequest, reach: Reach) -> Result<Equipment, Failure> {
    let skills = request.skills.iter().map(|name| runtime.project.skill(name).map(|(skill, _)| skill));
    let skills = skills.collect::<Result<Vec<_>, _>>()?;
    let mut tools = Vec::<ToolSpec>::new();
    for name in request.tools.iter().chain(skills.iter().flat_map(|skill| &skill.tools)) {
        for spec in specs(runtime, name, reach).await? {
            if !tools.iter().any(|known| known.name == spec.name) {
                tools.push(spec);
            }
        }
    }
    let base = |name: &Name| {
        let settings = runtime.project.settings.knowledge.get(&**name).cloned().unwrap_or_default();
        Base {
            name: name.clone(),
            instructions: settings.instructions,
            min_score: settings.min_score.unwrap_or(RELEVANCE_FLOOR),
        }
    };
    Ok(Equipment { tools, skills, bases: request.bases.iter().map(base).collect() })
}

/// `server/*` stands for all of that server's tools.
async fn specs(runtime: &Runtime, name: &Name, reach: Reach) -> Result<Vec<ToolSpec>, Failure> {
    Ok(match (tool::look_up(runtime, name), name.strip_suffix("/*")) {
        _ if reach == Reach::Files && is_remote(name) => vec![ToolSpec::unknown(name.clone())],
        (Lookup::Remote, Some(server)) => {
            let all = runtime.services.mcp.tools(server).await?;
            all.iter().map(|spec| ToolSpec { name: format!("{server}/{}", spec.name).into(), ..spec.clone() }).collect()
        }
        _ => vec![ToolSpec { name: name.clone(), ..tool::spec(runtime, name).await? }],
    })
}
