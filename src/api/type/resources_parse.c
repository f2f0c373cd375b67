/*
 * resources_parse.c
 *	  Reading resources from text and JSON, and saying what is wrong with them.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "algo/value/resources_text.h"
#include "api/type/resources_parse.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

/* Messages show this many bytes of a piece of the input. */
#define EXCERPT_BYTES 60

/* A client that encodes its JSON more often than this has a bug. */
#define MAX_JSON_STRING_DEPTH 4

#define FORM_HINT "Write amounts as in 'cpu=1.5, ram=64Gi'."
#define JSON_HINT "Write a JSON object as in {\"cpu\": 1.5, \"ram\": \"64Gi\"}."

/* Before version 16 only an error can stop the server's parser, which would otherwise keep every token to the end. */
#if PG_VERSION_NUM >= 160000
#define JSON_ACTION JsonParseErrorType
#define JSON_CONTINUE(reading) return (reading)->complaint.sqlstate == 0 ? JSON_SUCCESS : JSON_SEM_ACTION_FAILED
#else
#define JSON_ACTION void
#define JSON_CONTINUE(reading) ((void) accept_or_complain((reading)->input, (reading)->complaint, NULL))
#define errsave(escontext, ...) ereport(ERROR, __VA_ARGS__)
#endif

/* What is wrong with the input.  A sqlstate of 0 means nothing, so far. */
typedef struct Complaint
{
	int sqlstate;
	const char *detail;
	const char *hint;
} Complaint;

typedef struct JsonReading
{
	const char *input;
	ResourcesBuilder builder;
	const char *key;	/* the field being read */
	const char *string; /* the document, if it is a lone string */
	Complaint complaint;
} JsonReading;

static Slice
slice_of(const char *string)
{
	return (Slice){string, strlen(string)};
}

/* Whole characters only: the parser knows no encoding, and may have stopped inside one. */
static char *
excerpt(Slice text)
{
	int length = pg_encoding_verifymbstr(GetDatabaseEncoding(), text.start, (int) Min(text.length, EXCERPT_BYTES));

	return psprintf("%.*s%s", length, text.start, (size_t) length < text.length ? "..." : "");
}

/* Names the first character by its code if it may be invisible, or pass for another. */
static char *
describe(Slice found)
{
	if (found.length == 0)
		return "the end of the input";
	if (GetDatabaseEncoding() == PG_UTF8 && (IS_HIGHBIT_SET(found.start[0]) || found.start[0] < ' '))
		return psprintf("\"%s\" (U+%04X)", excerpt(found), utf8_to_unicode((const unsigned char *) found.start));
	return psprintf("\"%s\"", excerpt(found));
}

static Complaint
malformed(const char *detail, const char *hint)
{
	return (Complaint){ERRCODE_INVALID_TEXT_REPRESENTATION, detail, hint};
}

static Complaint
explain_amount(const TextError *error)
{
	const char *hint = amount_status_hint(error->amount);
	const char *name = excerpt(error->dimension);
	const char *fault;

	switch (error->amount)
	{
		case AMOUNT_UNKNOWN_UNIT:
			/* In "4 cpu" the word was more likely meant as the dimension. */
			if (strcmp(name, DEFAULT_DIMENSION) == 0)
				hint = psprintf("%s %s", FORM_HINT, hint);
			return malformed(psprintf("The amount of \"%s\" has the unknown unit \"%s\".", name, excerpt(error->found)),
							 hint);
		case AMOUNT_NEGATIVE:
			fault = "is negative";
			break;
		case AMOUNT_TOO_LARGE:
			fault = "is too large";
			break;
		case AMOUNT_TOO_SMALL:
			fault = "would round to 0";
			break;
		default:
			return malformed(psprintf("Expected an amount of \"%s\", but found %s.", name, describe(error->found)),
							 hint);
	}
	return (Complaint){ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, psprintf("The amount of \"%s\" %s.", name, fault), hint};
}

static Complaint
explain(const TextError *error)
{
	const char *name = excerpt(error->dimension);
	const char *found = describe(error->found);

	switch (error->fault)
	{
		case TEXT_EXPECTED_NAME:
			return malformed(psprintf("Expected the name of a dimension, but found %s.", found), FORM_HINT);
		case TEXT_EXPECTED_EQUALS:
			return malformed(
				psprintf("Expected \"=\" after \"%s\", but found %s.", name, found),
				"Write amounts as in 'cpu=1.5, ram=64Gi', with double quotes around a name that has spaces.");
		case TEXT_EXPECTED_SEPARATOR:
			return malformed(psprintf("Expected a comma after the amount of \"%s\", but found %s.", name, found),
							 FORM_HINT);
		case TEXT_NEEDS_QUOTES:
			return malformed(psprintf("Unexpected character in a name, at %s.", found),
							 "Put a name in double quotes if it has more than ASCII letters, digits and _ - . /");
		case TEXT_UNCLOSED_QUOTE:
			return malformed("A double quote is not closed.",
							 "End the name with a double quote, and double any quote inside it.");
		case TEXT_EMPTY_NAME:
			return malformed("The name of a dimension is empty.", FORM_HINT);
		case TEXT_LONG_NAME:
			return (Complaint){ERRCODE_PROGRAM_LIMIT_EXCEEDED,
							   psprintf("The name of a dimension is longer than %d bytes.", RESOURCES_MAX_NAME),
							   "Choose a shorter name."};
		case TEXT_SPLIT_NUMBER:
			return malformed(psprintf("The amount of \"%s\" has a separator between its digits, in %s.", name, found),
							 "Write decimals with a point, as in 1.5, and thousands with no separator, as in 1500.");
		case TEXT_BAD_AMOUNT:
			return explain_amount(error);
		case TEXT_DUPLICATE:
			return malformed(psprintf("Dimension \"%s\" is given more than once.", name),
							 "Give each dimension once; upper and lower case are the same.");
		case TEXT_TOO_MANY:
			return (Complaint){ERRCODE_PROGRAM_LIMIT_EXCEEDED,
							   psprintf("There are more than %d dimensions.", RESOURCES_MAX_DIMENSIONS),
							   "Use fewer distinct names."};
	}
	pg_unreachable();
}

static bool
accept_or_complain(const char *input, Complaint complaint, Node *escontext)
{
	if (complaint.sqlstate == 0)
		return true;
	errsave(escontext,
			errcode(complaint.sqlstate),
			complaint.sqlstate == ERRCODE_INVALID_TEXT_REPRESENTATION
				? errmsg("invalid input syntax for type resources: \"%s\"", excerpt(slice_of(input)))
				: errmsg("value \"%s\" is out of range for type resources", excerpt(slice_of(input))),
			errdetail_internal("%s", complaint.detail),
			errhint("%s", complaint.hint));
	return false;
}

static void
json_refuse(JsonReading *reading, const char *kind)
{
	if (reading->key == NULL)
		reading->complaint = malformed(psprintf("Expected a JSON object, but found %s.", kind), JSON_HINT);
	else
		reading->complaint = malformed(
			psprintf("Expected an amount of \"%s\", but found %s.", excerpt(slice_of(reading->key)), kind), JSON_HINT);
}

static JSON_ACTION
json_object_start(void *state)
{
	JsonReading *reading = state;

	if (reading->key != NULL)
		json_refuse(reading, "an object");
	JSON_CONTINUE(reading);
}

static JSON_ACTION
json_array_start(void *state)
{
	JsonReading *reading = state;

	json_refuse(reading, "an array");
	JSON_CONTINUE(reading);
}

static JSON_ACTION
json_field_start(void *state, char *key, bool isnull)
{
	JsonReading *reading = state;

	reading->key = key;
	JSON_CONTINUE(reading);
}

static JSON_ACTION
json_scalar(void *state, char *token, JsonTokenType type)
{
	JsonReading *reading = state;
	TextError error;

	if (type != JSON_TOKEN_STRING && type != JSON_TOKEN_NUMBER)
		json_refuse(reading, token);
	else if (reading->key == NULL)
		reading->string = token;
	else if (!resources_parse_entry(&reading->builder, slice_of(reading->key), slice_of(token), &error))
		reading->complaint = explain(&error);
	JSON_CONTINUE(reading);
}

/* Not by way of jsonb, which would drop all but the last of a repeated key. */
static void
parse_json(Slice text, JsonReading *reading)
{
	JsonSemAction actions = {.semstate = reading,
							 .object_start = json_object_start,
							 .array_start = json_array_start,
							 .object_field_start = json_field_start,
							 .scalar = json_scalar};
	char *json = unconstify(char *, text.start);
#if PG_VERSION_NUM >= 170000
	JsonLexContext *lexer = makeJsonLexContextCstringLen(NULL, json, text.length, GetDatabaseEncoding(), true);
#else
	JsonLexContext *lexer = makeJsonLexContextCstringLen(json, (int) text.length, GetDatabaseEncoding(), true);
#endif
	JsonParseErrorType result = pg_parse_json(lexer, &actions);

	if (result != JSON_SUCCESS && reading->complaint.sqlstate == 0)
		reading->complaint = malformed(json_errdetail(result, lexer), JSON_HINT);
}

/* A quote may also open a name, but the text form never ends where that name does. */
static bool
is_json(Slice text)
{
	size_t at = 1;

	if (text.length == 0 || text.start[0] != '"')
		return text.length > 0 && (text.start[0] == '{' || text.start[0] == '[');
	while (at < text.length && text.start[at] != '"')
		at += text.start[at] == '\\' ? 2 : 1;
	return at + 1 == text.length;
}

static Complaint
read_any_form(const char *input, int depth, Resources *resources)
{
	Slice text = slice_trim(slice_of(input));
	JsonReading reading = {.input = input, .builder = {.alloc = &pg_allocator}};
	TextError error;

	if (!is_json(text))
		return resources_parse(&pg_allocator, text, resources, &error) ? (Complaint){0} : explain(&error);

	parse_json(text, &reading);
	if (reading.complaint.sqlstate != 0)
		return reading.complaint;
	if (reading.string == NULL)
		return resources_parse_end(&reading.builder, resources, &error) ? (Complaint){0} : explain(&error);
	if (depth == MAX_JSON_STRING_DEPTH)
		return (Complaint){ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						   psprintf("JSON strings are nested more than %d deep.", MAX_JSON_STRING_DEPTH),
						   "Encode the value as JSON once."};
	return read_any_form(reading.string, depth + 1, resources);
}

bool
resources_read(const char *input, Resources *resources, Node *escontext)
{
	return accept_or_complain(input, read_any_form(input, 0, resources), escontext);
}
