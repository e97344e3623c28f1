//! One client sends costly inputs, while 32 others chat: `cargo bench -p leat --bench hostile`. `LEAT_BIN` names another
//! binary. It fails if a chat does, or if their 99th percentile is over five times its quiet value.
#![allow(clippy::print_stdout)]

mod serving;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::serving::chat::{Clients, FIVE_STEPS, percentile};
use crate::serving::{Project, Server, read_message, start_mock};

const CLIENTS: usize = 32;

/// Each input is sent again and again for this long.
const BUSY_FOR: Duration = Duration::from_secs(3);

const LIST: &str = "inputs: {rows: {type: 'array[object]'}}\nsteps: ";
const READ: &str = "inputs: {doc: {type: file}}\nsteps: [{id: read, type: extract-text, file: '{{ inputs.doc }}'}]";

struct Case {
    name: &'static str,
    flow: String,
    input: Input,
}

enum Input {
    /// The request's body.
    Json(String),
    /// A name and its content.
    Upload(&'static str, String),
}

fn cases() -> Vec<Case> {
    let rows = |row: &str, count| {
        Input::Json(format!(r#"{{"user":"u","inputs":{{"rows":[{}]}}}}"#, vec![row; count].join(",")))
    };
    let template = |text: &str| {
        let variables = "{rows: '{{ inputs.rows }}'}";
        format!("{{id: t, type: template-transform, template: '{text}', variables: {variables}}}")
    };
    let once = |text: &str| format!("{LIST}[{}]", template(text));
    let each = |step: &str| {
        let rounds = "over: '{{ inputs.rows }}', concurrency: 50, output: '{{ each.index }}'";
        format!("{LIST}[{{id: each, iterate: {{{rounds}, steps: [{step}]}}}}]")
    };
    let collect = |sum: &str| {
        once(&format!("{{% set ns = namespace(l=[]) %}}{{% for x in rows %}}{{% set ns.l = {sum} %}}{{% endfor %}}"))
    };
    let grow = "[{id: again, loop: {max: 5000, output: '{{ t.output }}', steps: [{id: t, type: template-transform,
      template: '{{ text }}{{ \"word \" * 20 }}', variables: {text: '{{ again.previous }}'}}]}}]";
    let spin = "{id: spin, type: code, code: 'const end = Date.now() + 100; while (Date.now() < end); return 1'}";
    let trailer = "\nendobj\ntrailer\n<< /Root 1 0 R >>\n%%EOF";
    let pdf = format!("%PDF-1.7\n1 0 obj\n<< /Type /Catalog /Pages {} >>{trailer}", "[".repeat(50_000));
    let case = |name, flow, input| Case { name, flow, input };
    vec![
        case("a PDF of 50,000 nested arrays", READ.into(), Input::Upload("a.pdf", pdf)),
        case("a page of 30,000 nested elements", READ.into(), Input::Upload("a.html", "<div>".repeat(30_000))),
        case("a template that collects 30,000 items", collect("ns.l + [x]"), rows("{}", 30_000)),
        case("a template that runs out of fuel", collect("[x] + ns.l"), rows("{}", 30_000)),
        case("a body of 3,800,000 objects", once("{{ rows|length }}"), rows(r#"{"a":0}"#, 3_800_000)),
        case("a body of 900,000 objects", once("{{ rows|length }}"), rows(r#"{"a":0}"#, 900_000)),
        case("an iterate over 990,000 items", each(&template("{{ rows|length }}")), rows("{}", 990_000)),
        case("100,000 rounds that each read the list", each(&template("{{ rows|length }}")), rows("{}", 100_000)),
        case("a text that grows for 5,000 rounds", format!("{LIST}{grow}"), rows("{}", 1)),
        case("50 code steps side by side", each(spin), rows("{}", 50)),
    ]
}

/// Sends the input, asks for the run's status, and says how it ended.
async fn send(server: &Server, key: &str, input: &Input) -> String {
    let call = async |media_type: &str, line: &str, body: &str| {
        let mut connection = server.connect().await;
        server.send_as(key, media_type, &mut connection, &format!("{line} HTTP/1.1"), body).await;
        // A large reply holds the inputs, and parsing it would hold up the other clients here.
        let reply = read_message(&mut connection).await.map(|(_, body)| body).filter(|body| body.len() < 10_000);
        reply.and_then(|body| serde_json::from_slice::<Value>(&body).ok()).unwrap_or_default()
    };
    let body = match input {
        Input::Json(body) => body,
        Input::Upload(name, content) => {
            let part =
                |about: &str, text| format!("--cut\r\ncontent-disposition: form-data; {about}\r\n\r\n{text}\r\n");
            let form = part("name=\"user\"", "u") + &part(&format!("name=\"file\"; filename=\"{name}\""), content);
            let upload = call("multipart/form-data; boundary=cut", "POST /v1/files/upload", &(form + "--cut--")).await;
            &json!({"user": "u", "inputs": {"doc": {"upload_file_id": upload["id"]}}}).to_string()
        }
    };
    let reply = call("application/json", "POST /v1/workflows/run", body).await;
    let Some(id) = reply["workflow_run_id"].as_str() else { return "refused".into() };
    call("application/json", &format!("GET /v1/workflows/run/{id}"), "").await;
    reply["data"]["status"].as_str().unwrap().into()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let project = Project::new(FIVE_STEPS, &start_mock(1), Vec::new());
    let cases = cases();
    for (number, case) in cases.iter().enumerate() {
        project
            .write(&format!("case{number}.yaml"), &format!("kind: workflow\nname: case\n{}\noutputs: {{}}", case.flow));
    }
    let server = project.serve().await;
    let chats = || Clients::start(&[&server], CLIENTS);
    let quiet = percentile(&chats().stop_after(tokio::time::sleep(BUSY_FOR * 2)).await, 99);
    println!("quiet: 99th percentile {} ms", quiet.as_millis());
    let mut worst = 0.0_f64;
    for (number, case) in cases.iter().enumerate() {
        let key = project.key(&format!("case{number}")).await;
        let began = Instant::now();
        let mut endings = Vec::new();
        let sending = async {
            while began.elapsed() < BUSY_FOR {
                endings.push(send(&server, &key, &case.input).await);
            }
        };
        let times = chats().stop_after(sending).await;
        let ratio = percentile(&times, 99).div_duration_f64(quiet);
        let longest = times[times.len() - 1].as_millis();
        let each = began.elapsed().as_secs_f64() / endings.len() as f64;
        println!(
            "{:<42}{:<10}{each:6.2} s each; others: {ratio:.1} times, at worst {longest} ms",
            case.name, endings[0]
        );
        worst = worst.max(ratio);
    }
    assert!(worst <= 5.0, "the 99th percentile rose {worst:.1} times");
}
