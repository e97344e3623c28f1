use serde_json::Value;

use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has, finish, repository};

#[test]
fn results_keep_the_order_of_the_rows() {
    let answered = Gate::default();
    let server = Server::start(move |request, reply| {
        answered.wait_for(if request.path == "/1" { 2 } else { 0 });
        reply.text(200, &request.path);
        answered.open();
    });
    let flow =
        "inputs: {n: {type: number}}\nsteps: [{id: a, type: http, method: GET, url: '{{ env.API }}/{{ inputs.n }}'}]
answer: '{{ a.body }}'";
    let folder = Folder::with_flow(flow).served_by(&server).file("rows.jsonl", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}");
    let done = folder.leat(&["run", "flow.yaml", "--batch", "rows.jsonl", "--concurrency", "3", "--json"]).exits(0);
    assert_eq!(
        Value::from_iter(done.json_lines().iter().map(|it| it["answer"].clone())),
        Value::from_iter(["/1", "/2", "/3"])
    );
}

#[test]
fn a_bad_row_fails_alone() {
    let folder = Folder::with_flow("inputs: {n: {type: number}}\nanswer: '{{ sys.query }}{{ inputs.n }}'");
    let rows = "\u{feff}{\"n\": 1}\r\n\r\n{oops\r\n{\"n\": \"x\"}\r\n{\"n\": 5, \"query\": \"own\"}\r\n";
    let done = folder.leat_with_stdin(&["run", "flow.yaml", "--batch", "-", "--query", "q", "--json"], rows).exits(1);
    let results = done.json_lines();
    let summary: Vec<_> = results.iter().map(|it| format!("{} {} {}", it["row"], it["status"], it["answer"])).collect();
    assert_eq!(
        summary,
        [r#"1 "succeeded" "q1""#, r#"3 "invalid" null"#, r#"4 "invalid" null"#, r#"5 "succeeded" "own5""#]
    );
    assert_has(results[1]["error"]["message"].as_str().unwrap(), &["line 3 is not JSON"]);
    assert_has(&done.stderr, &["2 of 4 rows failed"]);
}

fn table(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let flow = "inputs: {order_id: {type: string}, total: {type: number}, note: {type: string, default: none}}
answer: '{{ inputs.order_id }}|{{ inputs.total }}|{{ inputs.note }}'";
    let results =
        Folder::with_flow(flow).file(name, content).leat(&["run", "flow.yaml", "--batch", name, "--json"]).json_lines();
    results.iter().map(|it| it["answer"].as_str().or(it["error"]["message"].as_str()).unwrap().to_owned()).collect()
}

#[test]
fn tables_as_people_save_them_read_alike() {
    let expected = ["007|12.5|a, b", "é|3|none"];
    let utf16: Vec<u8> = "\u{feff}order_id\ttotal\tnote\r\n007\t12.5\ta, b\r\né\t3\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let files: [&[u8]; 6] = [
        "order_id,total,note\n007,12.5,\"a, b\"\né,3,\n".as_bytes(),
        "\u{feff}sep=;\r\nOrder ID;TOTAL;Note\r\n007;12,5;a, b\r\n;;\r\n\r\né;3;\r\n".as_bytes(),
        "Orders of May,,,\n,,,\nnote, total ,extra,order-id\n\"a, b\", 12.5,x,007\n,3,y,é".as_bytes(),
        "Total\norder_id|total|note\r007|12.5|a, b\ré|3|\r".as_bytes(),
        "order_id,total,note,,\n007,12.5,\"a, b\",,check this\né,3,,,\n".as_bytes(),
        &utf16,
    ];
    files.into_iter().for_each(|file| assert_eq!(table("rows.csv", file), expected));
    assert_eq!(table("rows.csv", "order_id,total,\n17,250,check this\n"), ["17|250|none"]);
    let workbook = std::fs::read(repository().join("crates/leat/tests/leat/fixtures/orders.xlsx")).unwrap();
    assert_eq!(table("rows.xlsx", workbook), ["007|12.5|a, b", "é|3|2024-03-05", "in row 7, `Total` is #DIV/0!"]);
}

#[test]
fn a_table_that_could_be_misread_says_why() {
    let cases: [(&[u8], &str); 8] = [
        (b"order,total\n1,2\n", "has no column `order_id`"),
        (b"order_id,total,Total\n1,2,3\n", "two columns for `total`"),
        (b"order_id;total\r\n\r\n1;1.250\r\n", "in row 3, `total` is \"1.250\""),
        (b"order_id,total\n1,2,5\n", "row 2 has 3 cells"),
        (b"order_id,total,\nA,1,234.50\n", "row 2 has 3 cells, and the header names 2"),
        (b"order_id,total,note,\nA,1,one, two,\n", "row 2 has 4 cells, and the header names 3"),
        (b"order_id,total\n\"1,2\n3,4\n", "row 2 opens a quote"),
        (b"order_id,total\n", "has no rows"),
    ];
    cases.into_iter().for_each(|(file, words)| assert_has(&table("rows.csv", file)[0], &[words]));
}

#[test]
fn an_interrupted_batch_goes_on_and_a_finished_one_starts_again() {
    let arrived = Gate::default();
    let gate = arrived.clone();
    let server = Server::start(move |request, reply| {
        if request.index == 2 {
            gate.open();
            return reply.stall();
        }
        reply.text(200, &request.path);
    });
    let flow =
        "inputs: {n: {type: number}}\nsteps: [{id: a, type: http, method: GET, url: '{{ env.API }}/{{ inputs.n }}'}]
answer: '{{ a.body }}'";
    let folder = Folder::with_flow(flow).served_by(&server).file("rows.csv", "n\n1\n2\n3\n4\n");
    let command = ["run", "flow.yaml", "--batch", "rows.csv", "--concurrency", "1", "--json"];
    let mut child = folder.spawn(&command);
    arrived.wait();
    child.kill().unwrap();
    finish(child);
    folder.write("rows.csv", "n\n\n1\n2\n3\n4\n");
    let answers: Value = folder.leat(&command).exits(0).json_lines().iter().map(|it| it["answer"].clone()).collect();
    assert_eq!(answers, Value::from_iter(["/1", "/2", "/3", "/4"]));
    assert_eq!(server.paths(), ["/1", "/2", "/3", "/3", "/4"]);
    folder.leat(&command).exits(0);
    assert_eq!(server.paths().len(), 9);
}

#[test]
fn an_interrupted_batch_does_not_stand_in_for_another_users() {
    let server = Server::start(|request, reply| if request.index == 1 { reply.stall() } else { reply.text(200, "") });
    let flow = "inputs: {n: {type: number}}\nsteps: [{id: a, type: http, method: GET, url: '{{ env.API }}'}]
answer: '{{ sys.user }} {{ inputs.n }}'";
    let folder = Folder::with_flow(flow).served_by(&server).file("rows.csv", "n\n1\n2\n");
    let command = |user| ["run", "flow.yaml", "--batch", "rows.csv", "--concurrency", "1", "--json", "--user", user];
    let mut child = folder.spawn(&command("first"));
    server.wait_for_requests(2);
    child.kill().unwrap();
    finish(child);
    let rows = folder.leat(&command("second")).exits(0).json_lines();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["answer"])), ["second 1", "second 2"]);
}

#[test]
fn a_stray_quote_fails_its_row_and_says_what_it_took_in() {
    let rows = table(
        "a.csv",
        "order_id,total,note\nA,1,\"5 inch\nB,2,ok\nC,3,\"7 inch\nD,4,\"Big\" Al\nE,5,\"a \"\"b\"\"\" \n",
    );
    assert_has(&rows[0], &["row 2 opens a quote", "the next 2 lines"]);
    assert_has(&rows[1], &["row 5 opens a quote"]);
    assert_eq!(rows[2..], ["E|5|a \"b\""]);
    assert_eq!(table("a.tsv", "order_id\ttotal\tother\n\"A \" \t1\t\"Dune\" is good\n"), ["A|1|none"]);
    assert_has(&table("a.csv", "order_id,total,\"other\nA,1\nB,2,\"x\"\nC,3")[0], &["row 1 opens a quote"]);
}

#[test]
fn a_misspelled_column_for_an_optional_input_is_a_warning() {
    let folder = Folder::with_flow("inputs: {id: {type: string}, amount: {type: number, default: 0}}\nanswer: done")
        .file("rows.csv", "id,ammount,remark\nA,5,x\n");
    let warnings = folder.leat(&["run", "flow.yaml", "--batch", "rows.csv"]).exits(0).stderr;
    assert_has(&warnings, &["the column `ammount`", "none is named `amount`"]);
    assert!(!warnings.contains("remark"), "{warnings}");
}

#[test]
fn a_folder_of_documents_becomes_a_table_whose_text_is_no_formula() {
    let folder = Folder::with_flow(
        "inputs: {doc: {type: file}, by: {type: number, default: -1}}
steps: [{id: read, type: extract-text, file: '{{ inputs.doc }}'}]
outputs: {status: '{{ read.text }}', change: '{{ inputs.by }}'}",
    );
    let folder = folder.file("in/a.txt", "=1+1").file("in/b.bin", "\0").file("in/more/c.md", "x, y");
    let folder = folder.file("in/.hidden", "no").file("in/~$lock.docx", "no");
    let table = folder.leat(&["run", "flow.yaml", "--batch", "in", "--csv"]).exits(1).stdout;
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(lines[..2], ["_file,_status,_error,status,change", "in/a.txt,succeeded,,'=1+1,-1"]);
    assert_has(lines[2], &["in/b.bin,failed,", "binary"]);
    assert_eq!(lines[3..], ["in/more/c.md,succeeded,,\"x, y\",-1"]);
    folder.write("flow.yaml", "kind: chatflow\nname: test\nanswer: done");
    assert_has(&folder.leat(&["run", "flow.yaml", "--batch", "in"]).exits(3).stderr, &["no input for its files"]);
}
