/* At a syscall probe: the call's paths, or else what its descriptor is. */
inline string call_object =
	callpath2 == "" ? (callpath != "" ? callpath : callfile) :
	callpath == "" ? callpath2 :
	strjoin(callpath, strjoin(" -> ", callpath2));

/* callfiletype and resultfiletype. */
inline int S_IFIFO = 0010000;
inline int S_IFCHR = 0020000;
inline int S_IFDIR = 0040000;
inline int S_IFBLK = 0060000;
inline int S_IFREG = 0100000;
inline int S_IFSOCK = 0140000;
