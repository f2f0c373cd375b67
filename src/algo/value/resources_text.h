/*
 * resources_text.h
 *	  The text form of resources, such as "cpu=1.5, gpu=2, ram=64Gi".
 *
 *	  text   = [ amount | entry { ( "," | space ) entry } ]
 *	  entry  = name ( "=" | ":" ) amount
 *	  name   = ASCII letters, digits and _ - . /  or any text in double quotes, with "" for a quote
 *	  amount = number [ unit ]
 *
 * Space may stand between any two of these, and includes the invisible UTF-8
 * characters that come along when text is pasted.
 */
#ifndef RESCHED_RESOURCES_TEXT_H
#define RESCHED_RESOURCES_TEXT_H

#include "algo/value/resources.h"

/* The dimension of a bare number. */
#define DEFAULT_DIMENSION "units"

typedef enum TextFault
{
	TEXT_EXPECTED_NAME,
	TEXT_EXPECTED_EQUALS,
	TEXT_EXPECTED_SEPARATOR,
	TEXT_NEEDS_QUOTES,
	TEXT_UNCLOSED_QUOTE,
	TEXT_EMPTY_NAME,
	TEXT_LONG_NAME,
	TEXT_SPLIT_NUMBER, /* 1,5 or 1 000 */
	TEXT_BAD_AMOUNT,
	TEXT_DUPLICATE,
	TEXT_TOO_MANY
} TextFault;

/* Not terminated. */
typedef struct Slice
{
	const char *start;
	size_t length;
} Slice;

typedef struct TextError
{
	TextFault fault;
	AmountStatus amount; /* why, for TEXT_BAD_AMOUNT */
	Slice found;		 /* the text at fault, or all that follows the place of the fault */
	Slice dimension;	 /* of the entry being read; empty if there is none */
} TextError;

/* These return false after filling in *error. */
extern bool resources_parse(const Allocator *alloc, Slice text, Resources *resources, TextError *error);

/* For forms that keep names and amounts apart: any number of entries, then the end. */
extern bool resources_parse_entry(ResourcesBuilder *builder, Slice name, Slice text, TextError *error);
extern bool resources_parse_end(ResourcesBuilder *builder, Resources *resources, TextError *error);

/* The canonical text, terminated. */
extern char *resources_format(const Allocator *alloc, Resources resources);

/* The text without the space at either end. */
extern Slice slice_trim(Slice text);

#endif
