// What the model calls on each server, and what it must then be told.
//
// `says` is looked for in the result, which has lost its quotes, backslashes and spaces, because
// each client wraps and escapes it differently. Only a step that `fails` may be reported as an error.

export const bare = (text) => text.replace(/\\+n|[\\"'\s]/g, "");

const step = (name, args, says, more) => ({ name, args, says, ...more });

/** In strict mode a model must send every property, so it adds `rest`. */
const filled = (args, rest) => (tool) => (tool.isStrict ? { ...rest, ...args } : args);

const leaf = { heading: "Flour", parts: [] };

export const VARIETY = [
  step("constrained", filled({ country: "NZ" }, { copies: 1 }), "1 for NZ"),
  step("nested", { parcels: [{ grams: 5, speed: "express", remark: "Fragile" }] }, "grams: 5, speed: Express, remark: Some(Fragile)"),
  step("outline", { section: { heading: "Bread", parts: [leaf] } }, "heading: Flour"),
  step("anything", { value: { deep: [1, null] } }, "got {deep: [1, null]}"),
  step("labels", { labels: { rye: 2 } }, "got {rye: 2}"),
  step("pair", { pair: ["rye", 2] }, "got (rye, 2)"),
  step("paid_by", { payment: { method: "card", digits: 4242 } }, "digits: 4242"),
  step("paid_flat", filled({ method: "card", digits: 4242 }, { code: "" }), "got Card { digits: 4242 }"),
  step("upload", { data: "UnllIGJyZWFk" }, "got Rye bread"),
  step("a_name_of_sixty_four_characters_which_is_the_most_that_apis_take", {}, "reached by a long name"),

  step("product", { a: 1111, b: 7 }, "7777"),
  step("is_odd", { number: 3 }, "true"),
  step("verbatim", { text: "[11,12]" }, "[11,12]"),
  step("verbatim", { text: "null" }, "null"),
  step("silent", {}, ""),
  step("primes", {}, "[101, 103]"),
  step("record", {}, "grams: 750"),
  step("absent", {}, "result: null"),
  step("picture", {}, "iVBORw0KGgo"),
  step("link", {}, "variety://manual"),
  step("attachment", {}, "Keep it dry."),
  step("worded", {}, "The parcel has left."),
  step("download", {}, "grams750"),
  step("broken", {}, "the printer is on fire", { fails: true }),
];

export const speaks = (revision) => step("revision", {}, `speaks ${revision}`);

export const SEED = [
  ["call", "add_note", "title=Bread", "body=Rye, water and salt."],
  ["call", "add_note", "title=Cake", "body=Sugar."],
];

export const NOTES = [
  step("search_notes", filled({ query: "rye" }, { limit: 10 }), "Rye, water and salt."),
  step("add_note", { title: "Tea", body: "Green." }, "notes://note/3"),
  step("edit_note", filled({ id: 1, title: "Loaf" }, { body: null }), "title: Loaf, body: Rye, water and salt."),
  step("read_note", { id: 99 }, "there is no note 99", { fails: true }),
];

export const DELETED = step("delete_note", { id: 2 }, "Deleted note 2");
export const NOT_ASKED = step("delete_note", { id: 2 }, "MCP_CONFIRM_FALLBACK", { fails: true });
export const DECLINED = step("delete_note", { id: 2 }, "the user did not confirm", { fails: true });
export const GONE = step("read_note", { id: 2 }, "there is no note 2", { fails: true });
export const KEPT = step("read_note", { id: 2 }, "Sugar.");

export const readsNote = (args) => step("read_mcp_resource", { uri: "notes://note/1", ...args }, "# Loaf");

/** Gemini CLI offers this argument on every tool, and passes it on. */
export const WAITS = step("search_notes", { query: "green", wait_for_previous: true }, "Green.");
