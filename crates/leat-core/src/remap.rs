//! Which model a call goes to, where the settings send it elsewhere than the file says.

use crate::effect::ModelName;

impl ModelName {
    /// Without the maker's name that Dify puts before a provider's.
    pub fn short(&self) -> ModelName {
        ModelName { provider: self.provider.rsplit('/').next().unwrap_or_default().into(), model: self.model.clone() }
    }

    /// By the first rule that matches. A rule leads from `provider/model`, where either may end in `*`, to a name.
    pub fn remapped<'r>(&self, mut rules: impl Iterator<Item = (&'r String, &'r ModelName)>) -> ModelName {
        let name = self.short();
        let matches = |pattern: &str| match ModelName::parse(pattern).as_ref().map(ModelName::short) {
            Some(ModelName { provider, model }) => {
                let model_matches =
                    model.strip_suffix('*').map_or(model == name.model, |start| name.model.starts_with(start));
                model_matches && (provider == name.provider || &*provider == "*")
            }
            None => pattern == "*",
        };
        match rules.find(|(pattern, _)| matches(pattern)).map(|(_, to)| to.short()) {
            Some(to) if &*to.model == "*" => ModelName { model: name.model, ..to },
            Some(to) => to,
            None => name,
        }
    }
}
