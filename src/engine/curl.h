/* The functions of libcurl that dbox calls, loaded at their first use. */
#pragma once

#include "base/base.h"

#include <curl/curl.h>

#define LIBCURL "libcurl.so.4"

#undef curl_easy_getinfo
#undef curl_easy_setopt
#define curl_easy_cleanup LAZY(LIBCURL, curl_easy_cleanup)
#define curl_easy_getinfo LAZY(LIBCURL, curl_easy_getinfo)
#define curl_easy_init LAZY(LIBCURL, curl_easy_init)
#define curl_easy_perform LAZY(LIBCURL, curl_easy_perform)
#define curl_easy_recv LAZY(LIBCURL, curl_easy_recv)
#define curl_easy_reset LAZY(LIBCURL, curl_easy_reset)
#define curl_easy_send LAZY(LIBCURL, curl_easy_send)
#define curl_easy_setopt LAZY(LIBCURL, curl_easy_setopt)
#define curl_easy_strerror LAZY(LIBCURL, curl_easy_strerror)
#define curl_easy_unescape LAZY(LIBCURL, curl_easy_unescape)
#define curl_free LAZY(LIBCURL, curl_free)
#define curl_slist_append LAZY(LIBCURL, curl_slist_append)
#define curl_slist_free_all LAZY(LIBCURL, curl_slist_free_all)
