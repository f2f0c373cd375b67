/*
 * json.c
 *	  Reading and building jsonb.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "util/json.h"
#include "util/resources_datum.h"

JsonbValue
json_root(Jsonb *json)
{
	JsonbValue value = {.type = jbvBinary, .val.binary = {VARSIZE(json) - VARHDRSZ, &json->root}};

	if (JB_ROOT_IS_SCALAR(json))
		JsonbExtractScalar(&json->root, &value);
	return value;
}

bool
json_is_object(const JsonbValue *value)
{
	return value != NULL && value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data);
}

int
json_size(const JsonbValue *object)
{
	return (int) JsonContainerSize(object->val.binary.data);
}

JsonField *
json_fields(const JsonbValue *object)
{
	JsonField *fields = palloc(json_size(object) * sizeof(JsonField));
	JsonbIterator *iterator = JsonbIteratorInit(object->val.binary.data);
	JsonbValue key;

	JsonbIteratorNext(&iterator, &key, true);
	for (JsonField *field = fields; JsonbIteratorNext(&iterator, &key, true) == WJB_KEY; field++)
	{
		CHECK_FOR_INTERRUPTS();
		field->key = json_text(&key);
		JsonbIteratorNext(&iterator, &field->value, true);
	}
	return fields;
}

JsonbValue *
json_member(const JsonbValue *object, const char *key)
{
	return json_is_object(object) ? getKeyJsonValueFromContainer(object->val.binary.data, key, (int) strlen(key), NULL)
								  : NULL;
}

char *
json_text(const JsonbValue *value)
{
	return value != NULL && value->type == jbvString ? pnstrdup(value->val.string.val, value->val.string.len) : NULL;
}

bool
json_amount(const JsonbValue *value, Amount *amount)
{
	return value != NULL && value->type == jbvNumeric &&
		   amount_try_numeric(NumericGetDatum(value->val.numeric), amount);
}

bool
json_whole(const JsonbValue *value, int64 most, int64 *number)
{
	Amount amount;

	if (!json_amount(value, &amount) || amount % AMOUNT_ONE != 0 || amount / AMOUNT_ONE > most)
		return false;
	*number = (int64) (amount / AMOUNT_ONE);
	return true;
}

JsonbValue *
json_string(const char *string)
{
	JsonbValue *value = palloc(sizeof(JsonbValue));

	*value = (JsonbValue){.type = jbvString, .val.string = {(int) strlen(string), unconstify(char *, string)}};
	return value;
}

void
json_put(JsonbParseState **object, const char *key, JsonbValue *value)
{
	pushJsonbValue(object, WJB_KEY, json_string(key));
	pushJsonbValue(object, WJB_VALUE, value);
}
