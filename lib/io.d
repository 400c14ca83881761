/* At an io probe: FreeBSD's words for a command and for a kind of disk. */

inline int BIO_READ = 0;
inline int BIO_WRITE = 1;
inline int BIO_FLUSH = 2;
inline int BIO_DELETE = 3;

inline string bio_cmd_string[int cmd] =
	cmd == BIO_READ ? "READ" :
	cmd == BIO_WRITE ? "WRITE" :
	cmd == BIO_FLUSH ? "FLUSH" :
	cmd == BIO_DELETE || cmd == 5 ? "DELETE" :
	cmd == 9 ? "ZERO" :
	cmd < 34 ? "ZONE" : "CMD0";

inline string io_device_type =
	substr(args[1]->dev_name, 0, 2) == "sr" ? "CDROM" : "DIRECT";

inline string io_device_if =
	substr(args[1]->dev_name, 0, 4) == "nvme" ? "NVME" :
	substr(args[1]->dev_name, 0, 2) == "sd" || io_device_type == "CDROM" ?
	"SCSI" : "OTHER";
