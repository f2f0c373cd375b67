/*
 * json.h
 *	  Reading and building jsonb.
 */
#ifndef RESCHED_JSON_H
#define RESCHED_JSON_H

#include "utils/jsonb.h"

#include "algo/value/amount.h"

typedef struct JsonField
{
	char *key;
	JsonbValue value;
} JsonField;

/* A scalar document comes out of the array that jsonb keeps it in. */
extern JsonbValue json_root(Jsonb *json);
extern bool json_is_object(const JsonbValue *value);

/* The fields of an object.  There are json_size() of them. */
extern JsonField *json_fields(const JsonbValue *object);
extern int json_size(const JsonbValue *object);

/* NULL unless the value is an object with that key. */
extern JsonbValue *json_member(const JsonbValue *object, const char *key);

/* These take NULL too.  They return NULL or false for a value of another type, or out of range. */
extern char *json_text(const JsonbValue *value);
extern bool json_amount(const JsonbValue *value, Amount *amount);
extern bool json_whole(const JsonbValue *value, int64 most, int64 *number);

extern JsonbValue *json_string(const char *string);
extern void json_put(JsonbParseState **object, const char *key, JsonbValue *value);

#endif
