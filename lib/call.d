/* At a syscall probe: the call's paths, of which an empty one reads "". */
inline string call_first = callpath != "" ? callpath : "\"\"";
inline string call_second = callpath2 != "" ? callpath2 : "\"\"";
inline string call_paths =
	!callhaspath2 ? call_first : !callhaspath ? call_second :
	strjoin(call_first, strjoin(" -> ", call_second));

/* Those, or else what its descriptor is, as an empty path may mean that. */
inline string call_object =
	callhaspath2 || callpath != "" || (callhaspath && errno == ENOENT) ?
	call_paths : callfile;

/* callfiletype and resultfiletype. */
inline int S_IFIFO = 0010000;
inline int S_IFCHR = 0020000;
inline int S_IFDIR = 0040000;
inline int S_IFBLK = 0060000;
inline int S_IFREG = 0100000;
inline int S_IFSOCK = 0140000;
