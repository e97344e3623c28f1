//! Reads a class, some parameters or suggestions from a model's reply. A bad reply gives defaults, not a failure.

use leat_core::effect::Usage;
use leat_core::input::Input;
use leat_core::reply::find_json;
use leat_core::{Map, Type, Value, map, print};

/// The class that the reply's JSON names, else the one with the longest name that it mentions, else the first.
pub fn class(classes: &[Map], reply: &str, usage: Usage) -> Map {
    let json = find_json(reply, '{').unwrap_or_else(|| reply.into());
    let given = json.as_object().map_or_else(|| vec![&json], |object| object.values().collect());
    let given: Vec<_> = given.into_iter().map(|value| print::text(value).trim().to_lowercase()).collect();
    let text = |class: &Map, key: &str| class.get(key).map(print::text).unwrap_or_default().trim().to_lowercase();
    let named = |key| classes.iter().find(|class| given.contains(&text(class, key)));
    let mentioned = || {
        let reply = reply.to_lowercase();
        let names = classes.iter().map(|class| (text(class, "class_name"), class));
        names
            .filter(|(name, _)| reply.contains(name))
            .min_by_key(|(name, _)| std::cmp::Reverse(name.len()))
            .map(|(_, class)| class)
    };
    let mut fields = named("class_id")
        .or_else(|| named("class_name"))
        .or_else(mentioned)
        .or(classes.first())
        .cloned()
        .unwrap_or_default();
    fields.insert("usage".into(), usage.into());
    fields
}

/// A parameter that is missing or unfit is blank.
pub fn parameters(wanted: &[Input], reply: &str, usage: Usage) -> Map {
    let bare_list =
        || Some(map! { wanted.first().filter(|_| wanted.len() == 1)?.name.clone() => find_json(reply, '[')? }.into());
    let names_one = |json: &Value| wanted.iter().any(|it| json.get(&it.name).is_some());
    let object = find_json(reply, '{');
    let json = object.clone().filter(names_one).or_else(bare_list).or(object);
    let mut fields = Map::new();
    let mut faults = Vec::from_iter(json.is_none().then(|| "the reply holds no JSON".to_owned()));
    for parameter in wanted {
        let value = match json.as_ref().map(|json| json.get(&parameter.name).unwrap_or(&Value::Null)) {
            Some(Value::Null) if parameter.required => Err("is missing".into()),
            Some(Value::Null) | None => Ok(Value::Null),
            Some(value) if parameter.ty == Type::String => parameter.accept(&print::text(value).into()),
            Some(value) => parameter.accept(value),
        };
        faults.extend(value.as_ref().err().map(|fault| format!("`{}` {fault}", parameter.name)));
        fields.insert(
            parameter.name.clone(),
            value.ok().filter(|it| !it.is_null()).unwrap_or_else(|| parameter.ty.blank()),
        );
    }
    let reason = (!faults.is_empty()).then(|| faults.join("; "));
    fields.extend(map! { "__is_success" => u64::from(faults.is_empty()), "__reason" => reason, "__usage" => usage });
    fields
}

pub fn suggestions(reply: &str) -> Map {
    const MOST: usize = 4;
    let list = find_json(reply, '[').unwrap_or_default();
    let questions =
        list.as_array().unwrap_or_default().iter().filter(|it| it.as_str().is_some_and(|it| !it.is_empty()));
    map! { "suggestions" => questions.take(MOST).cloned().collect::<Value>() }
}
