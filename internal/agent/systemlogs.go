package agent

import (
	"net/http"
	"os"
)

const systemLogDir = "/var/log"

// serveSystemLogs follows no link that leads out of the folder, as a pod that mounts it could make one.
func serveSystemLogs(response http.ResponseWriter, request *http.Request) {
	folder, err := os.OpenRoot(systemLogDir)
	if err != nil {
		refuseRequest(response, http.StatusNotFound, err)
		return
	}
	defer folder.Close()
	http.StripPrefix("/logs", http.FileServerFS(folder.FS())).ServeHTTP(response, request)
}
