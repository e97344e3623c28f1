//! Dry runs of graphs that have loose ends.

use super::*;

fn dry(nodes: Value, edges: &str, flags: &[&str]) -> Value {
    saved(&app("workflow", nodes, edges)).json(&[&["run", "flow.yaml", "--dry-run"], flags].concat())["outputs"].clone()
}

#[test]
fn a_branch_on_a_placeholder_avoids_a_dead_end_and_one_on_a_real_value_does_not() {
    // One holds on the placeholder, and the other fails on it.
    for operator in ["not empty", ">"] {
        let conditions = json!([{"variable_selector": ["start", "q"], "comparison_operator": operator, "value": "1"}]);
        let nodes = json!({"start": start("q:paragraph"), "if": {"type": "if-else", "conditions": conditions},
            "aside": get("/"), "end": end("start.q")});
        for edges in ["start>if if:false>end", "start>if if:true>aside if:false>end"] {
            assert_eq!(dry(nodes.clone(), edges, &[]), json!({"q": "<inputs.q>"}));
            if operator == "not empty" {
                assert_eq!(dry(nodes.clone(), edges, &["-i", "q=x"]), json!({}));
            }
        }
    }
}

#[test]
fn a_classifier_takes_its_first_class_that_goes_on() {
    let classes = json!([{"id": "1", "name": "spam"}, {"id": "2", "name": "order"}, {"id": "3", "name": "other"}]);
    let class = json!({"type": "question-classifier", "model": model(), "classes": classes, "query_variable_selector": ["start", "q"]});
    let nodes = json!({"start": start("q:paragraph"), "class": class, "end": end("class.class_name")});
    assert_eq!(dry(nodes, "start>class class:3>end class:2>end", &[]), json!({"class_name": "order"}));
}
