/* At an io probe: FreeBSD's words for a command and for a kind of disk. */

inline int BIO_READ = 0;
inline int BIO_WRITE = 1;
inline int BIO_FLUSH = 2;
inline int BIO_DELETE = 3;

/* Linux's other commands that have a word. The rest below a driver's own
 * are about zones. */
inline int REQ_OP_SECURE_ERASE = 5;
inline int REQ_OP_WRITE_ZEROES = 9;
inline int REQ_OP_DRV_IN = 34;

inline string bio_cmd_string[int cmd] = {
	BIO_READ: "READ",
	BIO_WRITE: "WRITE",
	BIO_FLUSH: "FLUSH",
	BIO_DELETE: "DELETE",
	REQ_OP_SECURE_ERASE: "DELETE",
	REQ_OP_WRITE_ZEROES: "ZERO",
	default: cmd < REQ_OP_DRV_IN ? "ZONE" : "CMD0",
};

inline string io_device_type =
	substr(args[1]->dev_name, 0, 2) == "sr" ? "CDROM" : "DIRECT";

inline string io_device_if =
	substr(args[1]->dev_name, 0, 4) == "nvme" ? "NVME" :
	substr(args[1]->dev_name, 0, 2) == "sd" || io_device_type == "CDROM" ?
	"SCSI" : "OTHER";
