/*
 * resources_io.c
 *	  Input, output and casts of the type resources.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "algo/value/resources_text.h"
#include "api/type/resources_parse.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

#define WIRE_VERSION 1

PG_FUNCTION_INFO_V1(resched_resources_in);
PG_FUNCTION_INFO_V1(resched_resources_out);
PG_FUNCTION_INFO_V1(resched_resources_recv);
PG_FUNCTION_INFO_V1(resched_resources_send);
PG_FUNCTION_INFO_V1(resched_resources_from_text);
PG_FUNCTION_INFO_V1(resched_resources_from_jsonb);
PG_FUNCTION_INFO_V1(resched_resources_from_int2);
PG_FUNCTION_INFO_V1(resched_resources_from_int4);
PG_FUNCTION_INFO_V1(resched_resources_from_int8);
PG_FUNCTION_INFO_V1(resched_resources_from_float4);
PG_FUNCTION_INFO_V1(resched_resources_from_float8);
PG_FUNCTION_INFO_V1(resched_resources_from_numeric);
PG_FUNCTION_INFO_V1(resched_resources_to_json);
PG_FUNCTION_INFO_V1(resched_resources_to_jsonb);

Datum
resched_resources_in(PG_FUNCTION_ARGS)
{
	Resources resources;

	if (!resources_read(PG_GETARG_CSTRING(0), &resources, fcinfo->context))
		PG_RETURN_NULL();
	return resources_to_datum(resources);
}

Datum
resched_resources_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(resources_to_cstring(resources_from_datum(PG_GETARG_DATUM(0))));
}

static void
refuse_binary(const char *detail)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
			errmsg("invalid binary value for type resources"),
			errdetail_internal("%s", detail),
			errhint("Send the value as text, or in the form that the server sends."));
}

static void
require_bytes(StringInfo message, uint32 count)
{
	if (count > (uint32) (message->len - message->cursor))
		refuse_binary("The value ends early.");
}

static uint32
receive_integer(StringInfo message, int size)
{
	require_bytes(message, size);
	return pq_getmsgint(message, size);
}

static void
receive_entry(StringInfo message, ResourcesBuilder *builder)
{
	uint32 sent_length = receive_integer(message, 2);
	unsigned __int128 millionths = 0;
	char *name;
	int length;

	require_bytes(message, sent_length);
	name = pq_getmsgtext(message, (int) sent_length, &length);
	if (length == 0 || length > RESOURCES_MAX_NAME)
		refuse_binary(psprintf("A name must be 1 to %d bytes long.", RESOURCES_MAX_NAME));
	for (int i = 0; i < 4; i++)
		millionths = millionths << 32 | receive_integer(message, 4);
	if (millionths >= (unsigned __int128) AMOUNT_LIMIT)
		refuse_binary("An amount is negative or too large.");
	resources_add(builder, name, length, (Amount) millionths);
}

/*
 * The wire format, with every integer most significant byte first:
 *
 *	  1 byte	WIRE_VERSION
 *	  4 bytes	number of dimensions, then for each of them:
 *	  2 bytes	length of the name
 *	  n bytes	the name, in the client's encoding
 *	  16 bytes	the amount, in millionths
 *
 * Dimensions are sent in the stored order and accepted in any.
 */
Datum
resched_resources_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	ResourcesBuilder builder = {.alloc = &pg_allocator};
	uint32 version = receive_integer(message, 1);
	uint32 count;

	if (version != WIRE_VERSION)
		refuse_binary(psprintf("Version %u is unknown.", version));
	count = receive_integer(message, 4);
	resources_check_count(count);
	for (uint32 i = 0; i < count; i++)
		receive_entry(message, &builder);
	if (resources_find_duplicate(&builder) != NULL)
		refuse_binary("A dimension is given more than once.");
	return resources_to_datum(resources_finish(&builder));
}

static void
send_entry(StringInfo message, const Quantity *quantity)
{
	const char *name = pg_server_to_client(quantity->name, quantity->length);
	int length = name == quantity->name ? quantity->length : (int) strlen(name);

	pq_sendint16(message, (uint16) length);
	pq_sendbytes(message, name, length);
	pq_sendint64(message, (uint64) (quantity->amount >> 64));
	pq_sendint64(message, (uint64) quantity->amount);
}

Datum
resched_resources_send(PG_FUNCTION_ARGS)
{
	Resources resources = resources_from_datum(PG_GETARG_DATUM(0));
	ResourcesReader reader = resources_reader(resources);
	StringInfoData message;
	Quantity quantity;

	pq_begintypsend(&message);
	pq_sendbyte(&message, WIRE_VERSION);
	pq_sendint32(&message, resources_count(resources));
	while (resources_next(&reader, &quantity))
		send_entry(&message, &quantity);
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

static Datum
from_cstring(const char *input)
{
	return DirectFunctionCall1(resched_resources_in, CStringGetDatum(input));
}

/* Also for varchar and json, which are stored as text is. */
Datum
resched_resources_from_text(PG_FUNCTION_ARGS)
{
	return from_cstring(text_to_cstring(PG_GETARG_TEXT_PP(0)));
}

Datum
resched_resources_from_jsonb(PG_FUNCTION_ARGS)
{
	Jsonb *document = PG_GETARG_JSONB_P(0);

	return from_cstring(JsonbToCString(NULL, &document->root, (int) VARSIZE(document)));
}

static Datum
from_numeric(Datum numeric)
{
	ResourcesBuilder builder = {.alloc = &pg_allocator};

	resources_add(&builder, DEFAULT_DIMENSION, strlen(DEFAULT_DIMENSION), amount_from_numeric(numeric));
	return resources_to_datum(resources_finish(&builder));
}

Datum
resched_resources_from_numeric(PG_FUNCTION_ARGS)
{
	return from_numeric(PG_GETARG_DATUM(0));
}

Datum
resched_resources_from_int2(PG_FUNCTION_ARGS)
{
	return from_numeric(DirectFunctionCall1(int2_numeric, PG_GETARG_DATUM(0)));
}

Datum
resched_resources_from_int4(PG_FUNCTION_ARGS)
{
	return from_numeric(DirectFunctionCall1(int4_numeric, PG_GETARG_DATUM(0)));
}

Datum
resched_resources_from_int8(PG_FUNCTION_ARGS)
{
	return from_numeric(DirectFunctionCall1(int8_numeric, PG_GETARG_DATUM(0)));
}

/* A float counts for the digits that it prints as; its cast to numeric would drop some. */
static Datum
from_float_digits(const char *digits)
{
	return from_numeric(
		DirectFunctionCall3(numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

Datum
resched_resources_from_float4(PG_FUNCTION_ARGS)
{
	return from_float_digits(float_to_shortest_decimal(PG_GETARG_FLOAT4(0)));
}

Datum
resched_resources_from_float8(PG_FUNCTION_ARGS)
{
	return from_float_digits(double_to_shortest_decimal(PG_GETARG_FLOAT8(0)));
}

static char *
json_text(Datum datum)
{
	ResourcesReader reader = resources_reader(resources_from_datum(datum));
	StringInfoData json;
	Quantity quantity;

	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	for (const char *separator = ""; resources_next(&reader, &quantity); separator = ", ")
	{
		char number[AMOUNT_TEXT_SIZE];

		amount_format(quantity.amount, number);
		appendStringInfoString(&json, separator);
		escape_json(&json, pnstrdup(quantity.name, quantity.length));
		appendStringInfo(&json, ": %s", number);
	}
	appendStringInfoChar(&json, '}');
	return json.data;
}

Datum
resched_resources_to_json(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(json_text(PG_GETARG_DATUM(0))));
}

Datum
resched_resources_to_jsonb(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json_text(PG_GETARG_DATUM(0))));
}
